core_tests += files('ring_test.c')
product_tests += files('config_test.c', 'inputs_test.c', 'queue_test.c')
