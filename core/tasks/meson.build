core_sources += files(
  'bits.c',
  'channel.c',
  'chaos.c',
  'memory_task.c',
  'narma.c',
  'probe.c',
  'series.c',
  'sine.c',
  'task.c',
)
simd_sources += files('channel_simd.c')
