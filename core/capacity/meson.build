core_sources += files('capacity.c', 'input.c', 'record.c', 'repeats.c', 'states.c', 'targets.c')
simd_sources += files('targets_simd.c')
