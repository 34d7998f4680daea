benchmark('page', python, args: files('page.py'), env: test_environment, depends: [reservoird, reservoir], timeout: 300)
