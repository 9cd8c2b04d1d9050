// Compiles and runs the small kernels of these tests.
#pragma once

#include "ptoc/ptoc.h"

#include <doctest/doctest.h>

namespace ptoc::test {

inline CompileOptions onMesh(Mesh mesh, std::vector<Define> defines = {}, int optLevel = 2) {
  return {.mesh = mesh, .optLevel = optLevel, .defines = std::move(defines), .verify = true};
}

/// Every message and note of a result, one a line.
template <class Value>
std::string messagesOf(const Result<Value>& result) {
  std::string text;
  for (const Diagnostic& diagnostic : result.diagnostics) {
    text += diagnostic.message + "\n";
    for (const Note& note : diagnostic.notes)
      text += note.message + "\n";
  }
  return text;
}

template <class Value>
Value valueOf(Result<Value> result) {
  REQUIRE_MESSAGE(static_cast<bool>(result), messagesOf(result));
  return std::move(result.value);
}

inline bool contains(const std::string& text, std::string_view part) {
  return text.find(part) != std::string::npos;
}

inline Array arrayOf(DType dtype, std::vector<int64_t> shape, const std::vector<double>& values) {
  Array array = Array::zeros(dtype, std::move(shape));
  for (int64_t i = 0; i < array.size(); ++i)
    array.set(i, values[i]);
  return array;
}

/// The tensor `Y` of a simulated run.
inline Array simulate(const Compiler& compiler, const std::string& text, Inputs inputs,
                      const CompileOptions& options) {
  return valueOf(run(valueOf(compiler.build({text}, options)), std::move(inputs))).outputs.at("Y");
}

/// Compares the simulated kernel with the reference interpreter, on seeded inputs.
inline void checkAgainstReference(const std::string& text, const CompileOptions& options,
                                  std::map<std::string, std::string> args = {}) {
  std::string setting = std::to_string(options.mesh->rows) + "x" + std::to_string(options.mesh->cols);
  for (const auto& [name, value] : options.defines)
    setting.append(" ").append(name).append("=").append(value);
  for (const auto& [name, value] : args)
    setting.append(" ").append(name).append("=").append(value);
  const auto result = Compiler().check({text}, {.args = std::move(args), .seed = 1}, options);
  CHECK_MESSAGE(static_cast<bool>(result), setting, "\n", text, "\n", messagesOf(result));
}

} // namespace ptoc::test
