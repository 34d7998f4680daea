product_tests += files('iio_test.c')
