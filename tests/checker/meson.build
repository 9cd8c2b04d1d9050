test('checker', executable('checker_tests',
  files(
    'mutation_test.cpp',
    'rules_test.cpp',
  ),
  dependencies: [test_dep, driver_dep],
  override_options: test_options))
