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
  'PYTHONPATH': ':'.join(meson.project_source_root() / 'tests', meson.project_source_root() / 'tools/python'),
  'RESERVOIRD_SANITIZER': get_option('b_sanitize'),
  'PYTHONDONTWRITEBYTECODE': '1',
}

subdir('rig')
subdir('bench')
subdir('fuzz')

spy = shared_module('spy', 'system/spy.c', override_options: ['b_sanitize=none'])

# System tests spend much of their time waiting, and the scenarios take what they leave.
foreach suite, how : {'system': ['0', '4'], 'scenario': ['10', '2']}
  test(
    suite,
    find_program('with-spare-time'),
    args: [how[0], python.full_path(), '-m', 'pytest', '-q', '-n', how[1], 'tests' / suite],
    workdir: meson.project_source_root(),
    env: test_environment,
    depends: [reservoird, reservoir, spy, stand_in],
    suite: suite,
    priority: 1,
    timeout: 900,
  )
endforeach
