configure_file(input: embedded_template, output: 'a4e.json.inc',
  configuration: {'TEXT': import('fs').read('a4e.json')})
target_lib = static_library('target',
  files(
    'target.cpp',
    'target_json.cpp',
  ),
  dependencies: [support_dep, json])
target_dep = declare_dependency(link_with: target_lib, dependencies: [support_dep])
