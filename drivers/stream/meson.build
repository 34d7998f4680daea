driver_sources += files('stream_source.c')
