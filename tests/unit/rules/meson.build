core_tests += files('contract_test.c', 'defaults_test.c', 'reference_test.c')
