core_tests += files('task_test.c')
product_tests += files('derived_source_test.c')
