driver_sources += files('reader.c', 'roles.c', 'table_source.c')
