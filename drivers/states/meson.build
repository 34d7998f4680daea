driver_sources += files('camera.c', 'levels.c', 'states.c')
