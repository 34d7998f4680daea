benchmark(
  'interfaces',
  python,
  args: files('interfaces.py'),
  env: test_environment,
  depends: [reservoird, reservoir],
  timeout: 300,
)
