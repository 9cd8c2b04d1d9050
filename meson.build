project('ptoc', 'cpp',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>= 1.0',
  default_options: ['cpp_std=c++20', 'buildtype=release', 'optimization=2', 'warning_level=2'])

# Float results must not depend on whether the host can fuse a multiply with an add.
add_project_arguments('-ffp-contract=off', '-Wno-missing-field-initializers', language: 'cpp')
# The libraries are position-independent for Python's sake, which would otherwise stop g++ from inlining.
add_project_arguments('-fno-semantic-interposition', language: 'cpp')
if meson.get_compiler('cpp').get_id() == 'clang' and meson.get_compiler('cpp').version().version_compare('>= 18')
  # libstdc++ 12's own stable_sort calls a function that it deprecates.
  add_project_arguments('-Wno-deprecated-declarations', language: 'cpp')
endif

if meson.version().version_compare('>= 1.4')
  # These Mesons, which pip fetches, turn on libstdc++'s checks. A wheel should run as the tested build does.
  add_project_arguments('-U_GLIBCXX_ASSERTIONS', language: 'cpp')
endif

# No call in the library may leave out the kind of its diagnostic.
add_project_arguments('-DPTOC_KINDS_REQUIRED', language: 'cpp')

includes = include_directories('include', 'src')
fmt = dependency('fmt', version: '>= 9.1')
threads = dependency('threads')
json = dependency('nlohmann_json', version: '>= 3.11')
zlib = dependency('zlib', version: '>= 1.2.11')
eigen = dependency('eigen3', version: '>= 3.4', include_type: 'system')
# Only its headers are needed, but newer Mesons look for a library too.
boost = dependency('boost', version: '>= 1.74', required: false)
assert(boost.found() or meson.get_compiler('cpp').compiles('#include <boost/version.hpp>\nstatic_assert(BOOST_VERSION >= 107400);'),
  'the headers of Boost 1.74 or later were not found')

# Each layer declares `<layer>_dep`, which brings the layers that it may use.
subdir('src/support')
subdir('src/target')
subdir('src/ir')
subdir('src/frontend')
subdir('src/analysis')
subdir('src/tilelib')
subdir('src/passes')
subdir('src/checker')
subdir('src/backend')
subdir('src/interp')
subdir('src/sim')
subdir('src/views')
subdir('src/driver')

ptoc = executable('ptoc', ptoc_main, dependencies: cli_dep, install: true)
subdir('packaging')
if get_option('python') != ''
  subdir('python')
endif

if get_option('tests')
  subdir('tests')
endif
subdir('bench')
