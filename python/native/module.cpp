// `ptoc._native`: the library as the Python package sees it. python/ptoc/_native.pyi describes each name.
#include "calls.h"

#include "driver/cli/files.h"
#include "driver/guard.h"
#include "ptoc/sim/device_tensor.h"
#include "ptoc/support/array_view.h"
#include "ptoc/support/mx.h"
#include "ptoc/views/views.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <mutex>
#include <sstream>
#include <utility>

namespace ptoc::python {
namespace {

using Shape = std::vector<int64_t>;
using HostArray = nb::ndarray<nb::ro, nb::device::cpu>;

template <class Value>
Value field(nb::handle record, const char* name) {
  return nb::cast<Value>(record.attr(name));
}

/// For the parts of the library that throw.
template <class Work>
auto attempt(Work work) {
  return call(nb::none(), {},
              [&](const std::stop_token& stop) {
                return driver::guarded({}, {stop}, [&](driver::Diagnostics&) { return work(); });
              })
      .value;
}

// Arrays.

/// May be dropped on any thread.
class PythonOwner final : public ByteOwner {
public:
  PythonOwner(HostArray array, nb::handle object) : array_(std::move(array)), object_(object.inc_ref()) {}
  PythonOwner(const PythonOwner&) = delete;
  PythonOwner& operator=(const PythonOwner&) = delete;
  ~PythonOwner() override {
    const nb::gil_scoped_acquire acquired;
    object_.dec_ref();
  }

private:
  HostArray array_;
  nb::handle object_;
};

struct Tensor {
  std::shared_ptr<TensorSource> source;

  sim::DeviceTensor& onDevice() const { return dynamic_cast<sim::DeviceTensor&>(*source); }
};

Tensor hostTensor(const HostArray& bits, const std::string& descr, nb::handle owner) {
  ArrayView view{
      descr, {}, {}, static_cast<const char*>(bits.data()), std::make_shared<PythonOwner>(bits, owner)};
  if (parseDescr(descr).size != static_cast<int64_t>(bits.itemsize()))
    throw nb::value_error("the elements do not have the size that their type names");
  for (size_t axis = 0; axis < bits.ndim(); ++axis) {
    view.shape.push_back(static_cast<int64_t>(bits.shape(axis)));
    view.strides.push_back(bits.stride(axis) * static_cast<int64_t>(bits.itemsize()));
  }
  return {sourceOf(std::move(view))};
}

/// NumPy cannot import `bfloat16` through DLPack, but it can take the same memory as `uint16`.
nb::object bfloat16Bits(nb::handle object) {
  HostArray array;
  if (!nb::try_cast(object, array) ||
      array.dtype().code != static_cast<uint8_t>(nb::dlpack::dtype_code::Bfloat) || array.itemsize() != 2)
    return nb::none();
  const std::vector<size_t> shape(array.shape_ptr(), array.shape_ptr() + array.ndim());
  const nb::capsule owner(new HostArray(array),
                          [](void* kept) noexcept { delete static_cast<HostArray*>(kept); });
  return nb::cast(nb::ndarray<nb::numpy, const uint16_t>(
      static_cast<const uint16_t*>(array.data()), shape.size(), shape.data(), owner, array.stride_ptr()));
}

/// The dtype's name, the shape, and the bytes, which NumPy takes over.
nb::tuple exportArray(Array array) {
  if (isMx(array.dtype))
    array = attempt([&] { return fromMx(array); });
  auto* kept = new Array(std::move(array));
  const nb::capsule owner(kept, [](void* each) noexcept { delete static_cast<Array*>(each); });
  const nb::ndarray<nb::numpy, uint8_t> bytes(kept->bytes.data(), {kept->bytes.size()}, owner);
  return nb::make_tuple(textOf(nameOf(kept->dtype)), kept->shape, bytes);
}

/// Leaves out those that went to device tensors.
nb::dict exportOutputs(Outputs outputs) {
  nb::dict arrays;
  for (auto& entry : outputs)
    if (Array& array = entry.second; byteCount(array.dtype, array.shape) == std::ssize(array.bytes))
      arrays[entry.first.c_str()] = exportArray(std::move(array));
  return arrays;
}

// Kernels.

const Compiler& compiler() {
  // Never destroyed, since a daemon thread may still use it at exit.
  static const Compiler* const shared = new Compiler;
  return *shared;
}

struct Kernel {
  /// What was given, and then what it imports.
  std::vector<Source> sources;
  CompileOptions options;
  sim::Program program;
  std::vector<Diagnostic> diagnostics;
};

CompileOptions compileOptions(nb::handle request) {
  CompileOptions options;
  const auto target = field<std::string>(request, "target");
  const auto mesh = field<std::optional<std::string>>(request, "mesh");
  options.target = parseTarget(target);
  if (mesh)
    options.mesh = parseMesh(*mesh);
  options.optLevel = field<std::optional<int>>(request, "opt");
  options.kernel = field<std::string>(request, "kernel");
  for (const auto [name, value] : field<nb::dict>(request, "consts"))
    options.defines.emplace_back(nb::cast<std::string>(name), nb::cast<std::string>(value));
  for (const nb::handle folder : request.attr("include_dirs"))
    options.includeDirs.push_back(bytesOf(folder));
  options.verify = field<bool>(request, "verify");
  options.remarks = field<bool>(request, "remarks");
  options.remarkPasses = field<std::vector<std::string>>(request, "remark_passes");
  options.vendorSync = field<bool>(request, "vendor_sync");
  options.strictBounds = field<bool>(request, "strict_bounds");
  return options;
}

Kernel compileKernel(nb::handle request, nb::handle poll) {
  Kernel kernel{{{bytesOf(request.attr("text")), bytesOf(request.attr("name"))}}, compileOptions(request)};
  Result<sim::Program> built = call(poll, kernel.sources, [&](const std::stop_token& stop) {
    const Source source = kernel.sources.front();
    CompileOptions options = kernel.options;
    options.stop = stop;
    options.onImport = [&](const Source& file) { kernel.sources.push_back(file); };
    return compiler().build(source, options);
  });
  // The interpreter reads the imports again, perhaps from another working directory.
  for (const nb::handle folder : request.attr("absolute_dirs"))
    kernel.options.includeDirs.push_back(bytesOf(folder));
  kernel.program = std::move(built.value);
  kernel.diagnostics = std::move(built.diagnostics);
  return kernel;
}

Kernel loadKernel(nb::handle text, nb::handle name) {
  Kernel kernel{{{bytesOf(text), bytesOf(name)}}};
  kernel.program = call(nb::none(), kernel.sources, [&](const std::stop_token&) {
                     return load(kernel.sources.front());
                   }).value;
  return kernel;
}

nb::tuple signatureOf(const Kernel& kernel) {
  const Signature& signature = kernel.program.signature;
  nb::list tensors, scalars;
  for (const TensorParam& tensor : signature.tensors) {
    nb::list shape;
    for (const Dim& dim : tensor.dims)
      shape.append(dim.name.empty() ? nb::cast(dim.value) : nb::cast(dim.name));
    tensors.append(nb::make_tuple(tensor.name, textOf(nameOf(tensor.intent)), textOf(nameOf(tensor.dtype)),
                                  nb::tuple(shape), sim::describePlacement(tensor.placement)));
  }
  for (const ScalarParam& scalar : signature.scalars)
    scalars.append(nb::make_tuple(scalar.name, textOf(nameOf(scalar.kind))));
  return nb::make_tuple(signature.kernel, tensors, scalars);
}

sim::TraceOptions traceOptions(nb::handle given) {
  sim::TraceOptions trace{.detailed = true, .dropsCores = true};
  if (const auto cores = field<std::optional<std::vector<int>>>(given, "trace_cores")) {
    trace.dropsCores = false;
    trace.cores = 0;
    for (const int core : *cores)
      trace.cores |= CoreSet{1} << core;
  }
  if (const auto window = field<std::optional<std::vector<int64_t>>>(given, "trace_window")) {
    trace.from = window->at(0);
    trace.to = window->at(1);
  }
  return trace;
}

/// One call's inputs and options. Prints wait in a queue for the calling thread, which alone runs Python
/// code.
class Invocation {
public:
  explicit Invocation(nb::handle request) : request_(request) {
    const nb::object given = request.attr("options");
    for (const auto [name, tensor] : field<nb::dict>(request, "tensors"))
      inputs.sources[nb::cast<std::string>(name)] = nb::cast<const Tensor&>(tensor).source;
    for (const auto [name, value] : field<nb::dict>(request, "scalars"))
      inputs.args[nb::cast<std::string>(name)] = nb::cast<std::string>(value);
    inputs.seed = field<std::optional<uint64_t>>(given, "seed");
    inputs.maxMemory = field<std::optional<int64_t>>(given, "max_memory");
    inputs.threads = field<std::optional<int>>(given, "threads").value_or(0);
    options.timingOnly = field<bool>(given, "timing_only");
    options.jitter = field<std::optional<uint64_t>>(given, "jitter");
    options.maxSteps = field<std::optional<int64_t>>(given, "max_steps").value_or(limits::kSteps);
    options.findFirstNan = field<bool>(given, "first_nan");
    options.sharedLinks = field<bool>(given, "shared_links");
    if (field<bool>(given, "trace"))
      options.trace = traceOptions(given);
    options.print = [this](int core, const std::string& text) {
      const std::lock_guard lock(mutex_);
      prints_.emplace_back(core, text);
    };
    tolerance = {field<std::optional<double>>(given, "rtol"), field<std::optional<double>>(given, "atol")};
  }

  template <class Work>
  auto perform(const Kernel& kernel, Work work) {
    return call(nb::cpp_function([this] { poll(); }), kernel.sources,
                [&](const std::stop_token& stop) {
                  options.stop = stop;
                  return work();
                })
        .value;
  }

  Inputs inputs;
  sim::Options options;
  Tolerance tolerance;

private:
  void poll() {
    std::vector<std::pair<int, std::string>> prints;
    {
      const std::lock_guard lock(mutex_);
      prints.swap(prints_);
    }
    for (const auto& [core, text] : prints)
      request_.attr("options").attr("on_print")(core, textOf(text));
    if (const nb::object poll = request_.attr("poll"); !poll.is_none())
      poll();
  }

  nb::handle request_;
  std::mutex mutex_;
  std::vector<std::pair<int, std::string>> prints_;
};

nb::tuple runKernel(const Kernel& kernel, nb::handle request) {
  Invocation it(request);
  Run done = it.perform(kernel, [&] { return run(kernel.program, std::move(it.inputs), it.options); });
  return nb::make_tuple(exportOutputs(std::move(done.outputs)), std::move(done.report));
}

nb::dict interpretKernel(const Kernel& kernel, nb::handle request) {
  Invocation it(request);
  return exportOutputs(it.perform(kernel, [&] {
    return compiler().interpret(kernel.sources.front(), std::move(it.inputs), kernel.options, it.options);
  }));
}

nb::tuple checkKernel(const Kernel& kernel, nb::handle request) {
  Invocation it(request);
  Compiler::Checked checked = it.perform(kernel, [&] {
    return compiler().check(kernel.sources.front(), std::move(it.inputs), kernel.options, it.options,
                            it.tolerance);
  });
  // Its imports are read again, and the report must be about the program that is shown with it.
  Kernel again{kernel.sources, kernel.options, std::move(checked.program)};
  nb::dict differences;
  for (const Agreement& agreement : checked.agreements)
    differences[agreement.tensor.c_str()] = agreement.largestDifference;
  return nb::make_tuple(exportOutputs(std::move(checked.run.outputs)), std::move(checked.run.report),
                        std::move(again), differences);
}

std::string pageOf(const Kernel& kernel, const sim::Report& report) {
  return views::htmlPage(kernel.program, report, [&](const std::string& name) {
    for (const Source& source : kernel.sources)
      if (source.name == name)
        return source.text;
    return cli::peekAtFile(name).value_or("");
  });
}

template <std::string (*kView)(const sim::Program&, const sim::Report&)>
nb::str viewOf(const Kernel& kernel, const sim::Report& report) {
  return textOf(attempt([&] { return kView(kernel.program, report); }));
}

void defineTensors(nb::module_& module) {
  nb::class_<Tensor>(module, "Tensor")
      .def(
          "dtype",
          [](const Tensor& tensor) {
            const std::optional<DType> dtype = tensor.onDevice().dtype();
            return dtype ? std::optional(std::string(nameOf(*dtype))) : std::nullopt;
          },
          nb::call_guard<nb::gil_scoped_release>())
      .def("read", [](const Tensor& tensor) {
        const sim::DeviceTensor& resident = tensor.onDevice();
        return exportArray(attempt([&] {
          return resident.open()(resident.dtype().value_or(DType::F32), ShardBox::whole(resident.shape()));
        }));
      });
  module.def("host_tensor", hostTensor);
  module.def("bfloat16_bits", bfloat16Bits);
  module.def("device_tensor", [](const std::string& mesh, const Tensor& contents) {
    return Tensor{std::make_shared<sim::DeviceTensor>(parseMesh(mesh), contents.source)};
  });
  module.def("device_zeros", [](const std::string& mesh, const Shape& shape) {
    return Tensor{std::make_shared<sim::DeviceTensor>(parseMesh(mesh), shape)};
  });
}

void defineKernels(nb::module_& module) {
  nb::class_<sim::Report>(module, "Report").def_ro("cycles", &sim::Report::cycles);
  nb::class_<Kernel>(module, "Kernel")
      .def("assembly", [](const Kernel& kernel) { return textOf(kernel.program.text); })
      .def("target", [](const Kernel& kernel) { return textOf(targetToJson(kernel.program.target)); })
      .def("diagnostics", [](const Kernel& kernel) { return describe(kernel.diagnostics, kernel.sources); })
      .def("signature", signatureOf)
      .def("run", runKernel)
      .def("interpret", interpretKernel)
      .def("check", checkKernel)
      .def("summary", viewOf<views::summaryText>)
      .def("report", viewOf<views::reportJson>)
      .def("chrome_trace", viewOf<views::chromeTrace>)
      .def("html", [](const Kernel& kernel, const sim::Report& report) {
        return textOf(attempt([&] { return pageOf(kernel, report); }));
      });
  module.def("compile", compileKernel, nb::arg(), nb::arg().none());
  module.def("load", loadKernel);
}

void defineReaders(nb::module_& module) {
  module.def("read_text", [](nb::handle path) {
    std::istringstream nothing;
    const std::string name = bytesOf(path);
    const std::string text = attempt([&] { return cli::readFile(name, limits::kTextFileBytes, nothing); });
    return nb::bytes(text.data(), text.size());
  });
  module.def("read_target", [](nb::handle path) {
    std::istringstream nothing;
    const std::string name = bytesOf(path);
    return textOf(attempt([&] { return targetToJson(cli::readTarget(name, nothing)); }));
  });
  module.def("read_mesh", [](const std::string& text) {
    const Mesh mesh = parseMesh(text);
    return nb::make_tuple(mesh.rows, mesh.cols);
  });
}

void translateError(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    try {
      raise(error.status, error.diagnostics, {});
    } catch (nb::python_error& raised) {
      raised.restore();
    }
  }
}

} // namespace
} // namespace ptoc::python

// NOLINTNEXTLINE(performance-unnecessary-value-param): the macro declares the parameter.
NB_MODULE(_native, module) {
  using namespace ptoc::python;
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translateError);
  module.attr("VERSION") = textOf(ptoc::version());
  module.attr("MAX_TRIALS") = ptoc::limits::kTuneTrials;
  module.attr("MAX_THREADS") = ptoc::limits::kThreads;
  defineTensors(module);
  defineKernels(module);
  defineReaders(module);
}
