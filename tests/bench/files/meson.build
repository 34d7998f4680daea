benchmark('text', python, args: files('text_bench.py'), env: test_environment)
