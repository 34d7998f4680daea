driver_sources += files(
  'binary.c',
  'cells.c',
  'columns.c',
  'dialect.c',
  'layout.c',
  'matlab.c',
  'table.c',
  'text.c',
  'time_axis.c',
)
driver_dependencies += dependency('matio', include_type: 'system')
