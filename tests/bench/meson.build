liquid = cc.find_library('liquid', required: get_option('benchmarks'))
if not liquid.found()
  subdir_done()
endif

bench = declare_dependency(
  link_with: static_library('bench', 'bench.c', dependencies: core, build_by_default: false),
  dependencies: core,
)
# Peers get every advantage, including the ones that our own code does without.
# A build with -Dc_args=-march=haswell shows a processor that has only AVX2, for both sides.
processor = ' '.join(get_option('c_args')).contains('-march=') ? get_option('c_args') : ['-march=native']
peer_flags = processor + ['-O3', '-ffast-math', '-ffp-contract=fast']

# OpenBLAS falls back to old kernels on a processor that is newer than itself.
untimed_environment = test_environment
if cc.get_define('__AVX512BW__', args: processor) != ''
  test_environment += {'OPENBLAS_CORETYPE': 'SkylakeX'}
elif cc.get_define('__AVX2__', args: processor) != ''
  test_environment += {'OPENBLAS_CORETYPE': 'Haswell', 'RESERVOIRD_ISA': 'avx2'}
endif

subdir('calls')
subdir('capacity')
subdir('dashboard')
subdir('files')
subdir('framing')
subdir('iio')
subdir('interfaces')
subdir('networks')
subdir('python')
subdir('readout')
subdir('ridge')
subdir('rules')
subdir('search')
subdir('spine')

test_environment = untimed_environment
