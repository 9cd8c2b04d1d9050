test('analysis', executable('analysis_tests', files('scalars_test.cpp'),
  dependencies: [test_dep, analysis_dep], override_options: test_options))
