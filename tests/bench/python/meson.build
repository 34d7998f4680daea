benchmark('python', python, args: files('client_bench.py'), env: test_environment, depends: reservoird)
benchmark(
  'python-fit',
  python,
  args: files('fit_bench.py'),
  env: test_environment + {'PATH': meson.project_build_root()},
  depends: [reservoird, reservoir],
  timeout: 300,
)
