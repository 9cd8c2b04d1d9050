layer_deps = [frontend_dep, passes_dep, checker_dep, backend_dep, interp_dep, sim_dep, views_dep, threads]
driver_lib = static_library('driver',
  files(
    'api.cpp',
    'check.cpp',
    'compilation.cpp',
    'guard.cpp',
    'pack.cpp',
    'reference.cpp',
    'tune.cpp',
  ),
  cpp_pch: '../../pch/tile_ir.h',
  cpp_args: ['-DPTOC_VERSION="@0@"'.format(meson.project_version())],
  dependencies: layer_deps)
driver_dep = declare_dependency(link_with: driver_lib, dependencies: layer_deps)

# Nothing here is hot, and optimising for size halves the time that CLI11 and spdlog take to compile.
cli_lib = static_library('cli',
  files(
    'cli/array_files.cpp',
    'cli/cli.cpp',
    'cli/console.cpp',
    'cli/dumps.cpp',
    'cli/expectations.cpp',
    'cli/files.cpp',
    'cli/heap.cpp',
    'cli/parser.cpp',
    'cli/request.cpp',
    'cli/run_command.cpp',
    'cli/session.cpp',
    'cli/tune_command.cpp',
  ),
  cpp_pch: '../../pch/standard.h',
  dependencies: [driver_dep, dependency('CLI11', version: '>= 2.1'), dependency('spdlog', version: '>= 1.10')],
  override_options: get_option('optimization') == '0' ? [] : ['optimization=s'])
cli_dep = declare_dependency(link_with: cli_lib, dependencies: driver_dep)
ptoc_main = files('cli/main.cpp')
