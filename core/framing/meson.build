core_dependencies += dependency('kissfft-float', include_type: 'system')
core_sources += files(
  'aperture.c',
  'comb.c',
  'cutter.c',
  'drive.c',
  'framer.c',
  'gauge.c',
  'locator.c',
  'lock.c',
  'moments.c',
  'optoelectronic.c',
  'response.c',
  'rivals.c',
  'search.c',
  'settling.c',
  'spectrum.c',
  'store.c',
  'survey.c',
  'tracker.c',
  'watch.c',
)
simd_sources += files('framing_simd.c')
