passes_lib = static_library('passes',
  files(
    'expand_tileops.cpp',
    'infer_placement.cpp',
    'lower_collectives.cpp',
    'templates.cpp',
  ),
  dependencies: [analysis_dep, tilelib_dep])
passes_dep = declare_dependency(link_with: passes_lib, dependencies: [analysis_dep, tilelib_dep])
