core_sources += files('ring.c')
simd_sources += files('ring_simd.c')
