support_lib = static_library('support',
  files(
    'array.cpp',
    'diagnostic.cpp',
    'dtype.cpp',
    'launch.cpp',
    'npy.cpp',
    'number.cpp',
    'seed.cpp',
    'shard.cpp',
  ),
  include_directories: includes, dependencies: [fmt])
support_dep = declare_dependency(link_with: support_lib, include_directories: includes, dependencies: [fmt])
# Turns a text file into a string literal to `#include`.
embedded_template = files('embedded.inc.in')
