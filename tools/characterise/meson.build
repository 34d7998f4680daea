tool_sources += files('characterise.c', 'findings.c')
