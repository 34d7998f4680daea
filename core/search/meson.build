core_sources += files('cmaes.c')
