driver_sources += files('optoelectronic_source.c')
