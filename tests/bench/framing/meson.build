framer_bench = executable('framer_bench', 'framer_bench.c', dependencies: bench, build_by_default: false)
benchmark(
  'framer',
  python,
  args: [files('framer_bench.py'), framer_bench],
  env: test_environment,
  timeout: 300,
)
benchmark('capture', python, args: files('capture_bench.py'), depends: [reservoird, reservoir], env: test_environment, timeout: 600)
