core_sources += files(
  'channel.c',
  'chaos.c',
  'lorenz.c',
  'mackey_glass.c',
  'memory_task.c',
  'narma.c',
  'paged.c',
  'series.c',
  'sine.c',
  'task.c',
)
simd_sources += files('channel_simd.c')
