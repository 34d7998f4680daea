core_dependencies += dependency('kissfft-float', include_type: 'system')
core_sources += files(
  'acquisition.c',
  'attempt.c',
  'burst_order.c',
  'bursts.c',
  'demodulator.c',
  'drive.c',
  'faults.c',
  'framer.c',
  'leak.c',
  'locator.c',
  'lock.c',
  'regression.c',
  'repeats.c',
  'response.c',
  'search.c',
  'slicer.c',
  'slip_detector.c',
  'store.c',
  'tracker.c',
)
simd_sources += files('framing_simd.c')
