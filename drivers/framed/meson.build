driver_sources += files('drive_open.c', 'framed_source.c', 'optoelectronic_source.c')
