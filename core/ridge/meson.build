core_sources += files('gram.c', 'ridge.c')
simd_sources += files('frames_simd.c', 'matrix_simd.c')
