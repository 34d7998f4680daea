driver_sources += files('bench_source.c', 'calls.c', 'link.c')
