core_sources += files(
  'fixed.c',
  'lms.c',
  'prior.c',
  'ridge_rule.c',
  'rls.c',
  'rule.c',
  'scaler.c',
)
simd_sources += files('descent_simd.c', 'factor_simd.c', 'fixed_simd.c')
