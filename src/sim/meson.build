# The element loops are compiled for each instruction set, and the simulator picks one when it starts.
instruction_sets = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  avx512 = ['-mavx512f', '-mavx512vl', '-mavx512bw', '-mavx512dq', '-mfma']
  instruction_sets += {'avx2': ['-mavx2', '-mfma'], 'avx512': avx512, 'avx512_bf16': avx512 + ['-mavx512bf16']}
endif
kernel_libs = []
foreach name, flags : instruction_sets
  # A multiply's products are exact, so only it may fuse them with its sums.
  foreach part, contraction : {'kernels': 'off', 'multiply': 'fast'}
    kernel_libs += static_library('sim_@0@_@1@'.format(part, name), part + '.cpp',
      cpp_args: flags + ['-DPTOC_ISA=' + name, '-ffp-contract=' + contraction, '-fno-math-errno', '-fno-trapping-math'],
      dependencies: [target_dep],
      override_options: ['optimization=3'])
  endforeach
endforeach

sim_lib = static_library('sim',
  files(
    'banks.cpp',
    'box.cpp',
    'commands.cpp',
    'copy.cpp',
    'demand.cpp',
    'device_tensor.cpp',
    'expression.cpp',
    'host_kernels.cpp',
    'jitter.cpp',
    'lanes.cpp',
    'machine.cpp',
    'memories.cpp',
    'mx.cpp',
    'profiler.cpp',
    'races.cpp',
    'ranges.cpp',
    'read_command.cpp',
    'read_scalar.cpp',
    'read_vector.cpp',
    'reader.cpp',
    'reduction.cpp',
    'scalar.cpp',
    'scanner.cpp',
    'shard_layout.cpp',
    'shards.cpp',
    'simulator.cpp',
    'timeline.cpp',
    'tracer.cpp',
    'transfer_rules.cpp',
    'uniformity.cpp',
    'vector_loops.cpp',
  ),
  cpp_pch: '../../pch/standard.h',
  link_whole: kernel_libs,
  dependencies: [target_dep])
sim_dep = declare_dependency(link_with: sim_lib, dependencies: [target_dep])
