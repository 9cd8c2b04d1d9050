// The rules that make all the cores of a group reach a collective together and agree on it.
#pragma once

#include "ptoc/ir/module.h"

namespace ptoc::ir {

/// How the value of a `load` of `element` may differ between cores.
Varies variesOfLoad(const Module& module, Ref element);

struct Divergence {
  enum class Part : uint8_t { Control, Destination, Sender };

  Part part;
  Direction group;
  /// `BetweenRows` or `BetweenColumns`.
  Varies varies;
};

/// What the op's group may disagree on, given how the enclosing bounds and conditions vary.
std::optional<Divergence> findDivergence(const Module& module, const Op& op, Varies control);

/// The message, where `culprit` names the value at fault.
std::string explain(const Op& op, const Divergence& divergence, std::string_view culprit);

} // namespace ptoc::ir
