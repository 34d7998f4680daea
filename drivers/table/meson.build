# What the modules need too.
container_sources = files('container.c', 'words.c')

# With the version in it, so that a running daemon cannot load the modules of its successor.
modules_folder = get_option('libdir') / 'reservoird-' + meson.project_version()
subdir('formats')

up_from_programs = '.'
foreach part : get_option('bindir').split('/')
  up_from_programs = up_from_programs / '..'
endforeach
module_places = configure_file(
  output: 'module_places.h',
  configuration: {
    'MODULES_BUILT': '"drivers/table/formats"',
    'MODULES_INSTALLED': '"@0@"'.format(up_from_programs / modules_folder),
  },
)

driver_sources += container_sources + files(
  'array_table.c',
  'binary.c',
  'cells.c',
  'columns.c',
  'dialect.c',
  'layout.c',
  'signatures.c',
  'table.c',
  'text.c',
  'time_axis.c',
  'variables.c',
)
# Whatever is built on the drivers finds the modules built too.
driver_sources += custom_target(
  output: 'modules_built.h',
  command: ['touch', '@OUTPUT@'],
  depends: modules,
)
