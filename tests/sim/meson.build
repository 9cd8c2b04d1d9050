test('sim', executable('sim_tests',
  files('fault_test.cpp', 'harness.cpp', 'reader_test.cpp', 'timing_test.cpp', 'value_test.cpp'),
  dependencies: [test_dep, sim_dep], override_options: test_options))
