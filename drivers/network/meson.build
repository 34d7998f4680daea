driver_sources += files('network_source.c', 'positions.c')
