benchmark(
  'readout overhead',
  executable('readout_overhead', 'overhead.c', dependencies: bench, build_by_default: false),
  env: test_environment,
)
benchmark('digits', python, args: [files('digits_bench.py'), reservoird, reservoir], env: test_environment)
