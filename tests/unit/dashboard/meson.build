product_tests += files('dashboard_test.c')
