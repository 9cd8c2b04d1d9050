// Each example at a small, ragged size, with what it should compute.
#pragma once

#include "ptoc/ptoc.h"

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

} // namespace ptoc::testing
