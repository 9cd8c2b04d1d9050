test('support', executable('support_tests', files('array_test.cpp', 'diagnostic_test.cpp', 'workers_test.cpp'),
  dependencies: [test_dep, support_dep], override_options: test_options))
