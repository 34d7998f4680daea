core_sources += files('network.c', 'network_steps.c', 'optoelectronic.c', 'ring.c', 'wiring.c')
simd_sources += files('network_simd.c', 'optoelectronic_simd.c', 'ring_simd.c')
