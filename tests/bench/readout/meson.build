benchmark(
  'readout overhead',
  executable('readout_overhead', 'overhead.c', dependencies: bench, build_by_default: false),
  env: test_environment,
)
