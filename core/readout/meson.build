core_sources += files(
  'aligner.c',
  'guard.c',
  'holdout.c',
  'lag_search.c',
  'schedule.c',
  'score.c',
  'readout.c',
  'rewind.c',
  'settings.c',
  'step.c',
  'weights.c',
)
simd_sources += files('readout_simd.c')
