analysis_lib = static_library('analysis',
  files(
    'access.cpp',
    'cost.cpp',
    'storage.cpp',
    'vector_loop.cpp',
  ),
  dependencies: [ir_dep, target_dep])
analysis_dep = declare_dependency(link_with: analysis_lib, dependencies: [ir_dep, target_dep])
