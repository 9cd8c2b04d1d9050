test('interp', executable('interp_tests', files('interpreter_test.cpp'),
  dependencies: [test_dep, frontend_dep, interp_dep], override_options: test_options))
