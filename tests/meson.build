doctest = dependency('doctest')
test_main = static_library('test_main', 'main.cpp', dependencies: doctest, override_options: ['optimization=0'])
test_dep = declare_dependency(
  link_with: test_main,
  dependencies: doctest,
  include_directories: include_directories('.'),
  compile_args: ['-DPTOC_SOURCE_DIR="@0@"'.format(meson.project_source_root())])
# Test code is compiled without optimisation, which keeps the build short.
test_options = ['optimization=0']

subdir('support')
subdir('packing')
subdir('target')
subdir('frontend')
subdir('ir')
subdir('analysis')
subdir('tilelib')
subdir('checker')
subdir('backend')
subdir('interp')
subdir('sim')
subdir('views')
subdir('driver')
subdir('passes')
subdir('examples')
subdir('fuzz')
subdir('fuzz/parsers')
subdir('faults')
