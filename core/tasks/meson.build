core_sources += files(
  'channel.c',
  'chaos.c',
  'memory_task.c',
  'narma.c',
  'series.c',
  'sine.c',
  'task.c',
)
simd_sources += files('channel_simd.c')
