support_lib = static_library('support',
  files(
    'diagnostic.cpp',
    'dtype.cpp',
  ),
  include_directories: includes, dependencies: [fmt])
support_dep = declare_dependency(link_with: support_lib, include_directories: includes, dependencies: [fmt])
