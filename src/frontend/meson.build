frontend_lib = static_library('frontend',
  files(
    'ast.cpp',
    'attributes.cpp',
    'context.cpp',
    'declarations.cpp',
    'errors.cpp',
    'expression_parser.cpp',
    'facts.cpp',
    'frontend.cpp',
    'lexer.cpp',
    'operations.cpp',
    'parser.cpp',
    'places.cpp',
    'scalars.cpp',
    'statements.cpp',
  ),
  dependencies: [ir_dep])
frontend_dep = declare_dependency(link_with: frontend_lib, dependencies: [ir_dep])
