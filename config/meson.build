config_dependencies = [core, glib, jansson, dependency('yaml-0.1')]
config_sources = files(
  'options/drive.c',
  'options/feedback.c',
  'options/file.c',
  'options/fit.c',
  'options/iio.c',
  'options/network.c',
  'options/optoelectronic.c',
  'options/readout.c',
  'options/rule.c',
  'options/search.c',
  'options/source.c',
  'options/stream.c',
  'options/task.c',
)

config = declare_dependency(
  link_with: static_library('config', config_sources, dependencies: config_dependencies),
  dependencies: config_dependencies,
)
