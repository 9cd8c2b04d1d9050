assembler = find_program('riscv64-linux-gnu-as')
test('backend', executable('backend_tests',
  files(
    'assembler_test.cpp',
    'lines_test.cpp',
    'scalar_test.cpp',
  ),
  cpp_args: ['-DPTOC_ASSEMBLER="@0@"'.format(assembler.full_path())],
  dependencies: [test_dep, driver_dep],
  override_options: test_options))
