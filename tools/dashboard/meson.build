tool_sources += files('../../proto/publishers.c', '../../proto/subscriber.c', 'fields.c', 'terminal.c')
