test('ir', executable('ir_tests', files('printer_test.cpp', 'verifier_test.cpp'),
  dependencies: [parsing_dep, json], override_options: test_options))
