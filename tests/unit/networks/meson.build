core_tests += files('network_test.c')
