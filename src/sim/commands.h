// Runs transfers and multiplies. Each is checked and timed at its issue; its values move then too, unless
// jitter holds them back.
#pragma once

#include "sim/machine.h"
#include "sim/transfer_rules.h"

namespace ptoc::sim {

class Commands {
public:
  explicit Commands(Machine& machine) : machine_(machine), rules_(machine) {}

  void transfer(Core& core, const TransferCommand& command);
  void multiply(Core& core, const MmaCommand& command);

private:
  struct TransferJob {
    int sender = 0;
    CoreSet receivers = 0;
    /// The window on both sides, and the whole destination if the rest is padded.
    Operand source, destination, padded;
    std::optional<ElementBits> pad;

    const Operand& written() const { return pad ? padded : destination; }
  };
  /// An input of a multiply. For MX it is whole blocks, or else the elements beside their `scales`.
  struct Factor : Operand {
    int64_t address = 0, pitch = 0;
    Operand scales;
  };

  /// One product of a batch.
  struct MultiplyJob {
    int core = 0;
    int64_t m = 0, n = 0, k = 0;
    bool clear = false;
    /// Whether the product before it has the same accumulator.
    bool continuesSum = false;
    Factor left, right;
    Operand accumulator;
  };

  CoreSet receiversOf(const Core& core, const TransferCommand& command) const;
  void resolve(const Core& core, const TransferCommand& command);
  void check(const Core& core, Agent agent);
  void move(const TransferJob& job);
  void resolve(const Core& core, Factor& factor, const BoxOperand& matrix, DType dtype, const Shape& shape);
  void resolve(const Core& core, const MmaCommand& command, int64_t batch, MultiplyJob& job);
  BankSet bankOf(std::span<const MultiplyJob> jobs, Factor MultiplyJob::* factor) const;
  void check(const Core& core, const MultiplyJob& job);
  /// Returns whether it made a NaN from numbers, if the run looks for one.
  bool compute(const MultiplyJob& job);

  Machine& machine_;
  TransferRules rules_;
  /// Kept between commands for their storage.
  TransferJob transfer_;
  std::vector<MultiplyJob> multiplies_;
  BoxOperand moved_;
  std::vector<float> floats_;
};

} // namespace ptoc::sim
