tool_sources = files()
tool_dependencies = [engine]

subdir('characterise')
subdir('dashboard')
subdir('search')

tool_support = declare_dependency(
  link_with: static_library('tools', tool_sources, dependencies: tool_dependencies),
  dependencies: tool_dependencies,
)

command_sources = files(
  'reservoir/devices.c',
  'reservoir/drive.c',
  'reservoir/fit.c',
  'reservoir/inspect.c',
  'reservoir/main.c',
  'reservoir/steer.c',
  'reservoir/watch.c',
)
# See reservoir/main.c.
heavy_command_sources = files('reservoir/characterise.c', 'reservoir/dashboard.c', 'reservoir/search.c')
command_flags = '-DHELPERS_FOLDER="@0@"'.format(up_from_programs / get_option('libexecdir'))

completions = get_option('datadir') / 'bash-completion/completions'
install_data('completion.bash', rename: 'reservoir', install_dir: completions)
install_symlink('reservoird', pointing_to: 'reservoir', install_dir: completions)
