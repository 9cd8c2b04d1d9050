test('target', executable('target_tests', files('target_test.cpp'),
  dependencies: [test_dep, target_dep], override_options: test_options))
