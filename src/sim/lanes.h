// Works out the values of a vector loop, a batch of elements at a time.
#pragma once

#include "sim/machine.h"
#include "sim/reduction.h"

namespace ptoc::sim {

class Lanes {
public:
  explicit Lanes(Machine& machine) : machine_(machine) {}

  /// `operands` has an entry for each line of the body; those of the lines with a box are resolved.
  void run(const Core& core, const VectorLoop& loop, const Shape& shape, std::span<const Operand> operands);

private:
  static constexpr int64_t kBatch = 1024;
  struct alignas(64) Batch {
    std::array<Lane, kBatch> lanes;
  };
  using Buffer = std::unique_ptr<Batch>;
  using Inputs = std::array<const Lane*, 3>;
  /// What a line keeps from one batch to the next.
  struct LineState {
    View memory;
    Reduction reduction;
    bool sawNan = false;
  };

  static Lane* lanesOf(Buffer& buffer);
  Inputs inputsOf(const Core& core, const VectorLine& line);
  void runLine(const VectorLine& line, LineState& state, const Box& box, const Inputs& in);
  void fillIndex(Lane* out, int axis) const;
  /// Follows each NaN from the line that made it to the store or reduction that keeps it.
  void traceNans(const Core& core, const VectorLine& line, LineState& state, const Inputs& in);

  Machine& machine_;
  std::vector<Buffer> registers_;
  /// A result is written here, and this then trades places with its register.
  Buffer spare_;
  std::array<Buffer, 3> scalars_;
  std::vector<LineState> states_;
  /// For each register and lane that holds a NaN, one more than the site that made it; 0 if it was given.
  std::vector<std::vector<uint32_t>> nanMakers_;
  Shape shape_;
  int64_t first_ = 0, count_ = 0;
};

} // namespace ptoc::sim
