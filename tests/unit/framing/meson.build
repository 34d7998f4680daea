core_tests += files('framer_test.c', 'framing_kernels_test.c')
