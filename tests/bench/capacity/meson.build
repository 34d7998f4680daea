benchmark('capacity', python, args: [files('capacity_bench.py'), reservoir], env: test_environment, timeout: 300)
