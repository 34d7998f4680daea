benchmark('capture', python, args: files('capture_bench.py'), depends: [reservoird, reservoir], env: test_environment, timeout: 600)
