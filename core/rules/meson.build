core_sources += files(
  'analogue/analogue_rule.c',
  'analogue/arrival.c',
  'analogue/curves.c',
  'analogue/dense.c',
  'analogue/improve.c',
  'analogue/probes.c',
  'analogue/response.c',
  'analogue/trainer.c',
  'analogue/watch.c',
  'fixed.c',
  'lms.c',
  'prior.c',
  'ridge_rule.c',
  'rls.c',
  'rule.c',
  'scaler.c',
)
simd_sources += files('descent_simd.c', 'factor_simd.c', 'fixed_simd.c')
