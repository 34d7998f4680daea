driver_sources += files('task_open.c')
