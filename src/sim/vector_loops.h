// Checks and times vector loops.
#pragma once

#include "sim/lanes.h"

namespace ptoc::sim {

class VectorLoops {
public:
  explicit VectorLoops(Machine& machine) : machine_(machine), lanes_(machine) {}

  void run(Core& core, const VectorLoop& loop);

private:
  void resolve(Core& core, const VectorLoop& loop, const Shape& shape);
  void checkOverlaps(Core& core, const VectorLoop& loop, int64_t elements);
  void checkPair(Core& core, const VectorLoop& loop, int64_t elements, size_t earlier, size_t later);
  void access(const Core& core, const VectorLoop& loop, size_t line);

  Machine& machine_;
  Lanes lanes_;
  /// For each line of the body.
  std::vector<Operand> operands_;
  std::vector<UndefinedBytes> undefined_;
  /// The lines that touch memory.
  std::vector<size_t> accesses_;
};

} // namespace ptoc::sim
