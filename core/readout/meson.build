core_sources += files(
  'aligner.c',
  'change_detector.c',
  'features.c',
  'guard.c',
  'interval.c',
  'lag_search.c',
  'moments.c',
  'readout.c',
  'rewind.c',
  'settings.c',
  'step.c',
  'tally.c',
  'timetable.c',
  'weights.c',
)
simd_sources += files('readout_simd.c')
