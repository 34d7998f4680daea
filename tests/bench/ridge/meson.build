ridge_timer = executable(
  'ridge_timer',
  'ridge_timer.c',
  dependencies: [bench, tool_support],
  build_by_default: false,
)
one_thread = test_environment + {'OPENBLAS_NUM_THREADS': '1'}
benchmark('ridge', python, args: [files('ridge_bench.py'), ridge_timer], env: one_thread)
benchmark('fit', python, args: [files('fit_bench.py'), ridge_timer, reservoir], env: one_thread, timeout: 600)
benchmark('fit-states', python, args: [files('states_bench.py'), reservoir], env: test_environment, timeout: 600)
