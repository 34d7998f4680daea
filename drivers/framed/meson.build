driver_sources += files('drive_file.c', 'drive_open.c', 'framed_source.c', 'optoelectronic_source.c')
