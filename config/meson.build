config_dependencies = [core, glib, jansson, threads, dependency('yaml-0.1'), dependency('libxxhash', include_type: 'system')]
config_sources = files(
  'bind_section.c',
  'bind_value.c',
  'config.c',
  'file_view.c',
  'inputs.c',
  'node.c',
  'reference.c',
  'yaml_read.c',
  'options/bench.c',
  'options/file.c',
  'options/iio.c',
  'options/layer.c',
  'options/network.c',
  'options/readout.c',
  'options/run.c',
  'options/search.c',
  'options/source.c',
  'options/states.c',
  'options/task.c',
)

config = declare_dependency(
  link_with: static_library('config', config_sources, dependencies: config_dependencies),
  dependencies: config_dependencies,
)

presets = run_command('sh', '-c', 'cd "$MESON_SOURCE_ROOT/$MESON_SUBDIR" && echo *.yaml', check: true).stdout().split()
install_data(presets, install_dir: get_option('datadir') / 'reservoird/config')
