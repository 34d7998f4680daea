core_sources += files(
  'aligner.c',
  'classes.c',
  'guard.c',
  'holdout.c',
  'lag_search.c',
  'phases.c',
  'pool.c',
  'schedule.c',
  'score.c',
  'readout.c',
  'rewind.c',
  'settings.c',
  'step.c',
  'tally.c',
  'trial_marks.c',
  'weights.c',
)
simd_sources += files('readout_simd.c')
