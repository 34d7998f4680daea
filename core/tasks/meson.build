core_sources += files('channel.c', 'narma.c', 'paged.c', 'task.c')
simd_sources += files('channel_simd.c')
