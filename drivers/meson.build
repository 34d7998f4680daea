driver_sources = files(
  'feedback.c',
  'layer.c',
  'network.c',
  'os/crew.c',
  'os/listener.c',
  'os/process.c',
  'os/signals.c',
  'os/wakeup.c',
  'simulated.c',
  'source.c',
)
driver_dependencies = [core, config, proto, threads]

subdir('bench')
subdir('file')
subdir('framed')
subdir('iio')
subdir('recording')
subdir('states')
subdir('stream')
subdir('table')
subdir('tasks')

drivers = declare_dependency(
  link_with: static_library('drivers', driver_sources, dependencies: driver_dependencies),
  dependencies: driver_dependencies,
)
