core_tests += files('readout_test.c', 'scores_test.c')
product_tests += files('weights_file_test.c')
