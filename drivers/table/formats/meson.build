formats = {
  'hdf5': [files('hdf5.c', 'matlab73.c'), [dependency('hdf5', language: 'c', method: 'pkg-config', include_type: 'system')]],
  'matlab': [files('matlab.c', 'matlab_check.c'), [dependency('matio', include_type: 'system'), dependency('zlib')]],
  'sound': [files('sound.c'), [dependency('sndfile')]],
  'zip': [files('archive.c', 'workbook.c'), [dependency('libzip'), dependency('expat')]],
}

modules = []
foreach name, format : formats
  modules += shared_module(
    name,
    format[0] + container_sources,
    name_prefix: '',
    gnu_symbol_visibility: 'hidden',
    link_args: '-Wl,--exclude-libs,ALL',
    dependencies: [proto] + format[1],
    install: true,
    install_dir: modules_folder,
  )
endforeach
