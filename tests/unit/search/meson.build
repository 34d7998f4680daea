core_tests += files('cmaes_test.c')
