driver_sources += files('recording_source.c')
