# The search is the one hot loop here, so it is optimised in every kind of build.
packing_lib = static_library('packing',
  files(
    'packing/csv.cpp',
    'packing/csv_rows.cpp',
    'packing/gap_search.cpp',
    'packing/greedy.cpp',
    'packing/guide.cpp',
    'packing/pack.cpp',
    'packing/problem.cpp',
    'packing/search.cpp',
    'packing/skyline.cpp',
    'packing/validate.cpp',
  ),
  cpp_pch: '../../pch/standard.h',
  include_directories: includes, dependencies: [fmt], override_options: ['optimization=3'])

support_lib = static_library('support',
  files(
    'array.cpp',
    'array_view.cpp',
    'cancellation.cpp',
    'comparison.cpp',
    'checkpoints/checkpoint.cpp',
    'checkpoints/npz.cpp',
    'checkpoints/safetensors.cpp',
    'diagnostic.cpp',
    'dtype.cpp',
    'frames.cpp',
    'host_memory.cpp',
    'launch.cpp',
    'mx.cpp',
    'nearby.cpp',
    'npy.cpp',
    'number.cpp',
    'print.cpp',
    'seed.cpp',
    'shard.cpp',
    'size_formula.cpp',
    'source_text.cpp',
    'suggest.cpp',
    'workers.cpp',
  ),
  cpp_pch: '../../pch/standard.h',
  link_whole: packing_lib, include_directories: includes, dependencies: [fmt, json, threads, zlib])
support_dep = declare_dependency(link_with: support_lib, include_directories: includes, dependencies: [fmt])
# Turns a text file into a string literal to `#include`.
embedded_template = files('embedded.inc.in')
