driver_sources += files('iio_source.c')
