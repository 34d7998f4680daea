driver_sources += files('close_loop.c', 'feedback.c')
