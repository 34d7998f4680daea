core_sources += files('plain.c', 'rule.c')
