one_thread = test_environment + {'OPENBLAS_NUM_THREADS': '1'}
benchmark('fit', python, args: [files('fit_bench.py'), reservoir], env: one_thread, timeout: 600)
benchmark('fit-states', python, args: [files('states_bench.py'), reservoir], env: test_environment, timeout: 600)
