benchmark('calls', python, args: files('calls_bench.py'), env: test_environment, depends: reservoird, timeout: 300)
