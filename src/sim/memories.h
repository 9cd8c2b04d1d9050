// Every core's SRAM and DRAM: the bytes, their bounds, and which of them are defined.
#pragma once

#include "ptoc/sim/simulator.h"
#include "sim/kernels.h"
#include "sim/loan.h"

#include <map>

namespace ptoc::sim {

/// A box that lies within its memory.
struct Operand {
  Box box;
  /// Left empty for a read of an `in` tensor, which cannot race.
  Ranges ranges;
  /// In DRAM, the tensor that holds it.
  size_t tensor = 0;
  bool isWritten = false;
};

/// The undefined bytes of a box, counted as if its elements lay end to end.
using UndefinedBytes = Ranges;

class Memories {
public:
  Memories(const Program& program, const Launch& launch);

  int64_t tensorAddress(size_t tensor) const { return tensors_[tensor].span.begin; }
  /// Reads the launch's sources, so that a bad one is refused before the run.
  void loadSources();
  /// Completes an operand whose box is placed. Traps if it is out of bounds.
  void locate(int core, Operand& operand, bool write);
  /// Host memory is taken only now, when values are really needed.
  View view(int core, const Operand& operand);

  /// Whether it lies in SRAM or in a `scratch` tensor.
  bool mayBeUndefined(const Operand& operand) const;
  /// The first bytes of the operand that nothing wrote.
  std::optional<Range> firstUndefined(int core, const Operand& operand);
  UndefinedBytes undefinedBytes(int core, const Operand& operand);
  void define(int core, const Operand& operand, const UndefinedBytes& except = {});
  void undefine(int core, Space space, Range bytes) { sramOf(core, space).defined.remove(bytes); }

  /// Whether the operand lies in a shard with padding that can be addressed.
  bool mayReachPadding(int core, const Operand& operand);
  /// Traps if the store to these bytes left anything but zeros in padding.
  void checkPadding(int core, const Operand& written);

  /// What the program declares, or else the highest byte that it touched.
  int64_t peak(Space space) const;
  /// Joins the shards of the written tensors, and lets device tensors keep theirs. Throws a fault if replicas
  /// differ.
  std::vector<Array> takeTensors();

private:
  struct Sram {
    std::unique_ptr<std::byte[]> bytes;
    RangeSet defined;
  };
  struct Tensor {
    /// The largest extent of any core's shard.
    std::vector<int64_t> capacity;
    ShardLayout layout;
    Range span;
    /// For each core; empty until the first use.
    std::vector<std::vector<int64_t>> extents;
    std::shared_ptr<Shards> shards;
    /// For each core, in a `scratch` tensor; absent until the first use.
    std::map<int, RangeSet> defined;
    /// For a device tensor.
    std::unique_ptr<Loan> loan;
  };

  void placeTensors();
  Sram& sramOf(int core, Space space) {
    return srams_[core * kSramSpaces.size() + static_cast<size_t>(space)];
  }
  RangeSet& definedIn(int core, const Operand& operand);
  void locateInDram(int core, Operand& operand, bool write);
  const std::vector<int64_t>& extentOf(size_t tensor, int core);
  void checkWithinShard(int core, const Operand& operand);
  void checkLayout(const Operand& operand) const;
  void limitPaddedBytes(size_t tensor);
  void materialize(size_t tensor);
  Shards::Contents contentsOf(size_t tensor) const;

  const Program& program_;
  const Launch& launch_;
  Mesh mesh_;
  std::array<int64_t, kSramSpaces.size()> capacity_{}, highest_{};
  std::vector<Sram> srams_;
  int64_t sramAllocated_ = 0, paddedBytes_ = 0;
  std::vector<Tensor> tensors_;
  /// The tensors that take room, in order of address.
  std::vector<size_t> byAddress_;
  std::vector<bool> materialized_;
};

/// `rsram bytes [0, 64)`.
std::string describe(Space space, Range bytes);

} // namespace ptoc::sim
