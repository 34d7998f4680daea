core_tests += files('ridge_test.c')
