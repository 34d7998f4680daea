benchmark('python', python, args: files('client_bench.py'), env: test_environment, depends: reservoird)
