driver_sources += files('file_source.c')
