benchmark(
  'networks',
  python,
  args: [files('steps.py'), reservoird],
  env: test_environment + {'OPENBLAS_NUM_THREADS': '1'},
  timeout: 600,
)
