core_sources += files('gram.c', 'linear_map.c', 'ridge.c', 'ridge_rule.c')
simd_sources += files('frames_simd.c', 'matrix_simd.c')
