benchmark('text', python, args: files('text_bench.py'), env: test_environment)
benchmark('containers', python, args: files('container_bench.py'), env: test_environment)
benchmark('npy', python, args: files('npy_bench.py'), env: test_environment)
