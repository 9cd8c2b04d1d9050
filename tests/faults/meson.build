test('faults', executable('fault_tests',
  files('memory_test.cpp', 'mesh_test.cpp', 'trial.cpp', 'waits_test.cpp'),
  dependencies: [test_dep, driver_dep], override_options: test_options), timeout: 300)
