// Each example at a small, ragged size, with what it should compute.
#pragma once

#include "ptoc/ptoc.h"

#include <doctest/doctest.h>
#include <ostream>

namespace ptoc::testing {

struct ExampleCase {
  /// Under `examples/`, without `.tile`.
  std::string file;
  CompileOptions options;
  Inputs inputs;
  std::string output;
  /// Worked out in doubles, from the definition of the operation.
  std::vector<double> expected;
  /// Relative to each element, plus the same share of the mean magnitude.
  double tolerance = 0;
};

std::vector<ExampleCase> exampleCases();
/// The kernel that the tutorial starts from.
ExampleCase tutorialCase();

void checkValues(const ExampleCase& each, const Outputs& outputs);

template <class Value>
Value valueOf(Result<Value> result) {
  REQUIRE_MESSAGE(static_cast<bool>(result), result.diagnostics.at(0).message);
  return std::move(result.value);
}

} // namespace ptoc::testing
