check = dependency('check', required: get_option('tests'))
if not check.found()
  subdir_done()
endif

subdir('unit')
if get_option('core_only')
  subdir_done()
endif

# Debian's interpreter comes first, since that is the one that sees Debian's Python packages.
python = find_program('/usr/bin/python3', 'python3')
test_environment = {
  'RESERVOIRD_BUILD': meson.project_build_root(),
  'PYTHONPATH': ':'.join(meson.project_source_root(), meson.project_source_root() / 'tools/python'),
  'PYTHONDONTWRITEBYTECODE': '1',
}

subdir('rig')
subdir('bench')
