# Each folder adds its *_test.c files: to core_tests if they need only core/, else to product_tests.
core_tests = []
product_tests = []

subdir('dashboard')
subdir('files')
subdir('framing')
subdir('iio')
subdir('networks')
subdir('readout')
subdir('ridge')
subdir('rules')
subdir('search')
subdir('tasks')
subdir('spine')

fs = import('fs')
test_main = static_library('test_main', 'main.c', dependencies: [core, check])
groups = [[core_tests, [core], 'core']]
if not get_option('core_only')
  groups += [[product_tests, [tool_support, daemon], 'unit']]
endif
foreach group : groups
  foreach source : group[0]
    name = fs.stem(source)
    program = executable(name, source, link_with: test_main, dependencies: group[1] + [check])
    test(name, program, suite: group[2], env: {'OPENBLAS_NUM_THREADS': '1'}, timeout: 600)
  endforeach
endforeach
