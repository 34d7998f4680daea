core_sources += files('network.c', 'network_sequence.c', 'network_steps.c', 'ring.c', 'wiring.c')
simd_sources += files('network_simd.c', 'ring_simd.c')
