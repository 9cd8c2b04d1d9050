// Binds a caller's arrays and arguments to a kernel's parameters.
#include "ptoc/support/launch.h"

#include "ptoc/support/diagnostic.h"
#include "ptoc/support/host_memory.h"
#include "ptoc/support/limits.h"
#include "ptoc/support/mx.h"
#include "ptoc/support/number.h"
#include "ptoc/support/size_formula.h"

#include <algorithm>
#include <cstring>
#include <fmt/format.h>

namespace ptoc {
namespace {

using Scalars = std::map<std::string, int64_t>;

template <class Param>
const Param& findParam(const std::vector<Param>& params, const std::string& name, std::string_view kind) {
  for (const Param& param : params)
    if (param.name == name)
      return param;
  std::string known;
  for (const Param& param : params)
    known += (known.empty() ? "" : ", ") + param.name;
  reject(Diag::UnknownParameter, {},
         fmt::format("the kernel has no {} '{}'; it has {}", kind, name, known.empty() ? "none" : known));
}

int64_t parseArgument(const ScalarParam& param, const std::string& text) {
  const std::optional<int64_t> integer =
      text == "true" || text == "false" ? std::optional<int64_t>(text == "true") : readInteger(text);
  const auto refuse = [&](std::string_view expected) {
    reject(Diag::BadArgument, {},
           fmt::format("argument '{}' must be {}, not '{}'", param.name, expected, text));
  };
  if (param.kind == ScalarParam::Kind::F32) {
    const std::optional<ElementBits> real = readFloatAs(DType::F32, text);
    if (!real && !integer)
      refuse("a number");
    return real ? *real : encodeInt(DType::F32, *integer);
  }
  if (!integer)
    refuse("a 64-bit integer");
  if (param.kind == ScalarParam::Kind::Size && (*integer < 0 || *integer > limits::kSize))
    refuse(fmt::format("a size from 0 to the limit of {}", limits::kSize));
  return *integer;
}

/// The declared shape, with the values of the run-time sizes that are known.
std::string describeDims(const TensorParam& tensor, const Scalars& scalars) {
  std::string text;
  for (const Dim& dim : tensor.dims) {
    const auto known = scalars.find(dim.name);
    text += text.empty() ? "" : ", ";
    text += dim.name.empty() ? std::to_string(dim.value) : dim.name;
    text += known == scalars.end() ? "" : fmt::format(" = {}", known->second);
  }
  return "[" + text + "]";
}

/// Checks an array's shape, and learns from it the run-time sizes that are still unknown. A formula is
/// checked only once `scalars` has its value.
void matchShape(const TensorParam& tensor, const std::vector<int64_t>& shape, Scalars& scalars) {
  bool matches = shape.size() == tensor.dims.size();
  for (size_t axis = 0; matches && axis < tensor.dims.size(); ++axis) {
    const Dim& dim = tensor.dims[axis];
    const int64_t given = shape[axis];
    if (!dim.isFormula() || scalars.contains(dim.name))
      matches = given == (dim.name.empty() ? dim.value : scalars.try_emplace(dim.name, given).first->second);
  }
  if (!matches)
    reject(Diag::ArrayMismatch, {},
           fmt::format("the array for '{}' has shape {}, but the kernel declares {}", tensor.name,
                       formatShape(shape), describeDims(tensor, scalars)));
}

/// The tensor that the caller has given values for, or a place for its values if they are `resident`.
const TensorParam& findGiven(const Signature& signature, const std::string& name, bool resident) {
  const TensorParam& tensor = findParam(signature.tensors, name, "tensor");
  if (tensor.intent == Intent::Scratch)
    reject(Diag::UnknownParameter, {},
           fmt::format("'{}' is a scratch tensor, which lives only in DRAM and takes no array", name));
  if (tensor.intent == Intent::Out && !resident)
    reject(Diag::UnknownParameter, {},
           fmt::format("'{}' is an out tensor, which starts as zeros and takes no array", name));
  return tensor;
}

/// The compiler takes it that no write to one tensor changes another.
void refuseAliases(const Signature& signature, const Launch& launch) {
  std::map<const TensorSource*, const TensorParam*> users;
  for (const auto& [index, source] : launch.sources) {
    const TensorParam& tensor = signature.tensors[index];
    const TensorParam& first = *users.try_emplace(source.get(), &tensor).first->second;
    if (source->isResident() && &first != &tensor &&
        (first.intent != Intent::In || tensor.intent != Intent::In))
      reject(Diag::ArrayMismatch, {},
             fmt::format("'{}' and '{}' are given the same device tensor, but the kernel writes it",
                         first.name, tensor.name));
  }
}

void requireAllBytes(const TensorParam& tensor, const Array& array) {
  if (byteCount(array.dtype, array.shape) != static_cast<int64_t>(array.bytes.size()))
    reject(Diag::ArrayMismatch, {},
           fmt::format("the array for '{}' has {} bytes, which does not fit {}{}", tensor.name,
                       array.bytes.size(), nameOf(array.dtype), formatShape(array.shape)));
}

Array convert(const TensorParam& tensor, Array array) {
  if (array.dtype == tensor.dtype)
    return array;
  if (isMx(array.dtype))
    return convert(tensor, fromMx(array));
  if (isMx(tensor.dtype))
    return toMx(array, tensor.dtype);
  if (isFloat(array.dtype) && !isFloat(tensor.dtype))
    reject(Diag::ArrayMismatch, {},
           fmt::format("the array for '{}' holds floats, but the tensor is {}", tensor.name,
                       nameOf(tensor.dtype)));
  Array result = Array::zeros(tensor.dtype, array.shape);
  for (int64_t i = 0, count = array.size(); i < count; ++i) {
    const double value = array.get(i);
    if (!isFloat(array.dtype) && !importInteger(tensor.dtype, static_cast<int64_t>(value)))
      reject(Diag::ArrayMismatch, {},
             fmt::format("the array for '{}' holds {}, which does not fit {}", tensor.name, value,
                         nameOf(tensor.dtype)));
    result.set(i, value);
  }
  return result;
}

int64_t valueOf(const std::string& name, const Scalars& scalars) {
  const auto found = scalars.find(name);
  if (found == scalars.end())
    reject(Diag::MissingInput, {}, fmt::format("no value for '{0}'; give one with --arg {0}=VALUE", name));
  return found->second;
}

/// Adds the value of each formula, under its text.
void evaluateFormulas(const Signature& signature, Scalars& scalars) {
  for (const TensorParam& tensor : signature.tensors)
    for (const Dim& dim : tensor.dims) {
      if (!dim.isFormula())
        continue;
      const std::optional<int64_t> size =
          evaluateFormula(dim.name, [&](const std::string& name) { return valueOf(name, scalars); });
      if (!size || *size < 0 || *size > limits::kSize)
        reject(Diag::BadArgument, {},
               fmt::format("the size {} of '{}' {}, but must be from 0 to the limit of {}", dim.name,
                           tensor.name, size ? fmt::format("is {}", *size) : "overflows or divides by zero",
                           limits::kSize));
      scalars[dim.name] = *size;
    }
}

std::vector<int64_t> shapeOf(const TensorParam& tensor, const Scalars& scalars) {
  std::vector<int64_t> shape;
  shape.reserve(tensor.dims.size());
  for (const Dim& dim : tensor.dims)
    shape.push_back(dim.name.empty() ? dim.value : valueOf(dim.name, scalars));
  if (!byteCount(tensor.dtype, shape))
    reject(Diag::LimitExceeded, {},
           fmt::format("tensor '{}' of shape {} passes the limit of {} bytes", tensor.name,
                       formatShape(shape), limits::kSize));
  return shape;
}

void requireWholeGroups(const TensorParam& tensor, const std::vector<int64_t>& shape, Mesh mesh) {
  const int parts = tensor.placement.parts(mesh, static_cast<int>(shape.size()) - 1);
  if (isMx(tensor.dtype) && shape.back() % (parts * kMxGroup) != 0)
    reject(Diag::ArrayMismatch, {},
           fmt::format("'{}' is {}{}, but its last axis must be a multiple of {}: {} for each shard",
                       tensor.name, nameOf(tensor.dtype), formatShape(shape), parts * kMxGroup, kMxGroup));
}

void requireSource(const TensorParam& tensor, std::optional<uint64_t> seed) {
  if (isInput(tensor.intent) && !seed)
    reject(Diag::MissingInput, {},
           fmt::format("no array for input '{0}'; give one with --in {0}=FILE.npy, or use --seed N",
                       tensor.name));
}

} // namespace

void checkTensorBytes(const Signature& signature, Mesh mesh, const Launch& launch,
                      const std::vector<bool>& counted) {
  const int64_t limit = launch.maxMemory.value_or(defaultMaxMemory());
  int64_t total = 0;
  for (size_t i = 0; i < signature.tensors.size(); ++i) {
    const TensorParam& tensor = signature.tensors[i];
    if (!counted[i])
      continue;
    const int replicas = tensor.intent == Intent::In ? 1
                                                     : (tensor.placement.rowAxis < 0 ? mesh.rows : 1) *
                                                           (tensor.placement.colAxis < 0 ? mesh.cols : 1);
    total += byteCount(tensor.dtype, launch.tensors[i].shape).value_or(limits::kSize) * replicas;
    if (total > limit)
      reject(Diag::LimitExceeded, {},
             fmt::format("with '{}' the tensors take {} bytes, replicas included, which passes the limit "
                         "of {} for one run; --max-memory sets it",
                         tensor.name, total, limit));
  }
}

Array defaultContents(const Signature& signature, const Launch& launch, size_t tensor) {
  const TensorParam& param = signature.tensors[tensor];
  const std::vector<int64_t>& shape = launch.tensors[tensor].shape;
  requireSource(param, launch.seed);
  return !isInput(param.intent) ? Array::zeros(param.dtype, shape)
                                : seededArray(param.dtype, shape, *launch.seed, tensor, launch.threads);
}

Launch bindInputs(const Signature& signature, Mesh mesh, Inputs inputs, Fill fill) {
  Scalars scalars;
  for (const auto& [name, text] : inputs.args)
    scalars[name] = parseArgument(findParam(signature.scalars, name, "argument"), text);
  for (const auto& [name, array] : inputs.arrays) {
    const TensorParam& tensor = findGiven(signature, name, false);
    matchShape(tensor, array.shape, scalars);
    requireAllBytes(tensor, array);
  }
  for (const auto& [name, source] : inputs.sources) {
    if (!source || inputs.arrays.contains(name))
      reject(Diag::ArrayMismatch, {}, fmt::format("'{}' must have either an array or a source", name));
    const TensorParam& tensor = findGiven(signature, name, source->isResident());
    source->checkUse(signature, tensor, mesh);
    matchShape(tensor, source->shape(), scalars);
  }
  evaluateFormulas(signature, scalars);
  for (const TensorParam& tensor : signature.tensors) {
    if (const auto array = inputs.arrays.find(tensor.name); array != inputs.arrays.end())
      matchShape(tensor, array->second.shape, scalars);
    if (const auto source = inputs.sources.find(tensor.name); source != inputs.sources.end())
      matchShape(tensor, source->second->shape(), scalars);
  }

  Launch launch{.seed = inputs.seed, .maxMemory = inputs.maxMemory, .threads = inputs.threads};
  for (const TensorParam& tensor : signature.tensors) {
    if (const auto given = inputs.sources.find(tensor.name); given != inputs.sources.end())
      launch.sources[launch.tensors.size()] = std::move(given->second);
    else if (fill != Fill::OnDemand && !inputs.arrays.contains(tensor.name))
      requireSource(tensor, inputs.seed);
    launch.tensors.push_back({tensor.dtype, shapeOf(tensor, scalars), {}});
    requireWholeGroups(tensor, launch.tensors.back().shape, mesh);
  }
  for (const ScalarParam& param : signature.scalars)
    launch.scalars.push_back(valueOf(param.name, scalars));
  refuseAliases(signature, launch);
  checkTensorBytes(signature, mesh, launch, std::vector<bool>(launch.tensors.size(), fill != Fill::OnDemand));

  for (size_t i = 0; i < launch.tensors.size(); ++i) {
    const TensorParam& tensor = signature.tensors[i];
    if (const auto given = inputs.arrays.find(tensor.name); given != inputs.arrays.end())
      launch.tensors[i] = convert(tensor, std::move(given->second));
    else if (fill == Fill::Now && launch.sources.contains(i) && tensor.intent != Intent::Out)
      launch.tensors[i] = launch.sources[i]->open()(tensor.dtype, ShardBox::whole(launch.tensors[i].shape));
    else if (fill == Fill::Now)
      launch.tensors[i] = defaultContents(signature, launch, i);
  }
  if (fill == Fill::Now)
    launch.sources.clear();
  return launch;
}

} // namespace ptoc
