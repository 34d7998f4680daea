driver_sources += files('socket_table.c')
