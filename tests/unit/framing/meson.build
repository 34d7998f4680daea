core_tests += files()
