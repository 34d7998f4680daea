driver_sources += files('message.c', 'socket_table.c', 'stream_source.c')
