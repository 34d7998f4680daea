driver_sources += files('derived_source.c')
