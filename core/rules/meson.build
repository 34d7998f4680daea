core_sources += files(
  'factor.c',
  'fixed.c',
  'lms.c',
  'pace.c',
  'prior.c',
  'rls.c',
  'rule.c',
  'scaler.c',
)
simd_sources += files('descent_simd.c', 'factor_simd.c', 'fixed_simd.c')
