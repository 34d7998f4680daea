core_tests += files('ridge_test.c', 'solver_test.c')
