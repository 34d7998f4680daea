core_sources += files('drive.c')
