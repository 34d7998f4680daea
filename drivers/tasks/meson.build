driver_sources += files('derived_source.c', 'task_open.c')
