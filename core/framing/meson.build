core_sources += files('drive.c', 'optoelectronic.c')
simd_sources += files('framing_simd.c')
