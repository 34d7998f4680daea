driver_sources += files(
  'labels.c',
  'reader.c',
  'roles.c',
  'several.c',
  'survey.c',
  'table_frames.c',
  'table_source.c',
  'task_open.c',
)
