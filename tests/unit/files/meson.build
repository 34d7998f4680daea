product_tests += files('table_test.c')
