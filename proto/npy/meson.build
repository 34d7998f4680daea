proto_sources += files('dtype.c', 'npy.c')
