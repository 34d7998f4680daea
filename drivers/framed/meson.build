driver_sources += files('framed_source.c')
