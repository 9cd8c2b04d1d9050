ir_lib = static_library('ir',
  files(
    'builder.cpp',
    'expr.cpp',
    'expr_query.cpp',
    'expr_simplify.cpp',
    'module.cpp',
  ),
  dependencies: [support_dep, json])
ir_dep = declare_dependency(link_with: ir_lib, dependencies: [support_dep])
