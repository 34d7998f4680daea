liquid = cc.find_library('liquid', required: get_option('benchmarks'))
if not liquid.found()
  subdir_done()
endif

bench = declare_dependency(
  link_with: static_library('bench', 'bench.c', dependencies: core, build_by_default: false),
  dependencies: core,
)
# Peers get every advantage, including the ones that our own code does without.
peer_flags = ['-O3', '-march=native', '-ffast-math', '-ffp-contract=fast']

subdir('dashboard')
subdir('files')
subdir('framing')
subdir('iio')
subdir('networks')
subdir('python')
subdir('readout')
subdir('ridge')
subdir('rules')
subdir('search')
subdir('tasks')
subdir('spine')
