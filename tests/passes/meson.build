test('speed', executable('speed_tests', files('cycles_test.cpp'),
  dependencies: [test_dep, driver_dep], override_options: test_options), timeout: 300)
