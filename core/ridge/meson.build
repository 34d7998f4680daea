core_sources += files(
  'by_features.c',
  'by_frames.c',
  'gram.c',
  'ridge.c',
  'search.c',
  'solver.c',
  'sums.c',
)
simd_sources += files(
  'frames_simd.c',
  'matrix_simd.c',
  'packed_simd.c',
  'product_simd.c',
  'standard_simd.c',
)
