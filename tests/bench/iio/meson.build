iio_echo = executable(
  'iio_echo',
  'echo.c',
  c_args: peer_flags,
  dependencies: dependency('libiio', include_type: 'system'),
  build_by_default: false,
)
foreach name : ['streaming', 'latency']
  benchmark(
    'iio ' + name,
    python,
    args: [files('iio_bench.py'), name],
    env: test_environment,
    depends: [reservoird, stand_in, iio_echo],
    timeout: 120,
  )
endforeach
