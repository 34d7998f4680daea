driver_sources += files('file_source.c', 'reader.c', 'roles.c', 'table_source.c')
