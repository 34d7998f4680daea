core_dependencies = [
  cc.find_library('m'),
  dependency('sleef'),
  dependency('openblas', include_type: 'system'),
  dependency('lapacke'),
]
cc.has_header('Random123/philox.h', required: true)

core_sources = files('block.c', 'error.c', 'memory.c', 'owner.c', 'random.c', 'simd/isa.c')
# Compiled once for each instruction set.
simd_sources = files('block_simd.c', 'random_simd.c')

subdir('tasks')
subdir('reservoirs')
subdir('rules')
subdir('ridge')
subdir('readout')
subdir('framing')
subdir('search')
subdir('capacity')

instruction_sets = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  instruction_sets += {
    'avx2': ['-mavx2', '-mfma'],
    'avx512': ['-mavx2', '-mfma', '-mavx512f', '-mavx512dq', '-mavx512bw', '-mavx512vl'],
  }
endif

simd_objects = []
foreach name, flags : instruction_sets
  simd_objects += static_library(
    'kernels_' + name,
    simd_sources,
    c_args: flags + ['-DSIMD_ISA=' + name],
    include_directories: root,
    dependencies: core_dependencies,
  ).extract_all_objects(recursive: false)
endforeach

core = declare_dependency(
  link_with: static_library(
    'core',
    core_sources,
    objects: simd_objects,
    include_directories: root,
    dependencies: core_dependencies,
  ),
  include_directories: root,
  dependencies: core_dependencies,
)
