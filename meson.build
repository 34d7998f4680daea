project(
  'reservoird',
  'c',
  version: '0.2.0',
  license: 'MIT',
  meson_version: '>=1.0',
  default_options: ['c_std=c17', 'buildtype=release', 'warning_level=2'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DRESERVOIRD_VERSION="@0@"'.format(meson.project_version()),
  # Fusing is spelled out in the kernels: left to the compiler, it could differ between two paths
  # through one loop, and block size would change the result.
  '-ffp-contract=off',
  '-fno-math-errno',
  '-Wshadow',
  '-Wstrict-prototypes',
  '-Wvla',
  '-Wno-missing-field-initializers',
  language: 'c',
)
if get_option('fuzz')
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif
root = include_directories('.')

subdir('core')
if not get_option('core_only')
  glib = dependency('glib-2.0', include_type: 'system')
  jansson = dependency('jansson')
  threads = dependency('threads')
  zmq = dependency('libzmq', include_type: 'system')

  subdir('config')
  subdir('proto')
  subdir('drivers')
  subdir('daemon')
  subdir('tools')
  subdir('systemd')

  # Here, so that both programs land at the top of the build folder.
  reservoird = executable('reservoird', 'daemon/main.c', dependencies: daemon, install: true)
  reservoir_full = executable(
    'reservoir-full',
    command_sources + heavy_command_sources,
    c_args: command_flags,
    dependencies: tool_support,
    install: true,
    install_dir: get_option('libexecdir'),
  )
  reservoir = executable(
    'reservoir',
    command_sources,
    c_args: command_flags,
    dependencies: tool_support,
    link_depends: reservoir_full,
    install: true,
  )

  manual = get_option('datadir') / 'doc/reservoird'
  install_data('README.md', 'CHANGELOG.md', install_dir: manual)
  install_subdir('docs', install_dir: manual)
endif
subdir('tests')
