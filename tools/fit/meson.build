tool_sources += files()
