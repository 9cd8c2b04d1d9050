// Runs a case every way that there is, and compares.
#pragma once

#include "fuzz/case.h"
#include "ptoc/ptoc.h"

namespace ptoc::fuzz {

struct Finding {
  /// What was being done, such as `-O2 run`.
  std::string stage;
  std::string message;

  /// The same for findings that are likely to be one bug: it has no names, numbers or levels.
  std::string kind() const;
};

/// Breaks the IR on purpose, to see that the judge notices.
struct Sabotage {
  std::string afterPass;
  std::function<std::string(const std::string& ir)> edit;
};

/// How many cases reached each part of the compiler.
using Coverage = std::map<std::string, int64_t>;

class Judge {
public:
  /// With a sabotage, `-O2` is broken by it and runs without the verifier and the static checker.
  explicit Judge(std::optional<Sabotage> sabotage = {}) : sabotage_(std::move(sabotage)) {}

  /// The first thing that is wrong, if anything is.
  std::optional<Finding> examine(const Case& subject);
  /// The first pass of `-O2` after which the interpreter's result is wrong; empty if there is none.
  std::string firstWrongPass(const Case& subject) const;

  const Coverage& coverage() const { return coverage_; }

private:
  Compiler compiler_;
  std::optional<Sabotage> sabotage_;
  Coverage coverage_;
};

} // namespace ptoc::fuzz
