// The accesses that a later one might still race with, at one point of the program, on any path and any core.
#pragma once

#include "ptoc/analysis/access.h"

namespace ptoc::passes {

struct Access {
  ir::OpId op;
  /// None where several old accesses were merged into their range of bytes.
  ir::BufferId buffer;
  std::span<const ir::Sub> box;
  Space space = Space::Rsram;
  /// The tile's planned bytes; an empty range before planning.
  int64_t firstByte = 0;
  int64_t endByte = 0;
  bool writes = false;
  /// Empty for the scalar core, whose reads are done at once.
  UnitSet unit = 0;
  /// Set for a multicast's write, with the cores that may take part.
  std::optional<Direction> remote;
  CoreSet cores = 0;
  /// For rows and for columns, the cores whose multicasts may land on these bytes anywhere in the program.
  std::array<CoreSet, 2> exposedTo{};
};

/// A `sync`, then a `barrier`.
struct Waits {
  /// Two accesses that the waits keep apart. An early wait has only the first.
  struct Cause {
    ir::OpId earlier, later;
    ir::BufferId earlierBuffer, laterBuffer;
    bool earlierWrites = false;
    bool laterWrites = false;
  };

  UnitSet units = 0;
  Direction dir = Direction::All;
  /// No cores means no barrier.
  CoreSet cores = 0;
  Cause syncCause, barrierCause;

  bool empty() const { return units == 0 && cores == 0; }
  void addBarrier(Direction along, CoreSet members);
  void add(const Waits& other);
};

class Pending {
public:
  struct Record {
    Access access;
    /// Not yet behind a `sync`.
    bool inFlight = false;
    /// A multicast's write that its receivers have not yet been told of.
    bool unannounced = false;
    /// For rows and for columns, the cores that have met at one barrier since this was done.
    std::array<CoreSet, 2> met{};
    /// The back edges of the current loop that the box has been carried over.
    int age = 0;
  };

  bool empty() const { return records_.empty(); }
  UnitSet unitsInFlight() const;

  void add(const Access& access);
  /// Adds to `waits` what must come before `access`.
  void require(const ir::Exprs& exprs, const Access& access, Waits& waits) const;
  /// The same, for just the multicasts that no barrier under `control` could announce.
  void requireOutside(const ir::Exprs& exprs, const Access& access, ir::Varies control, Waits& waits) const;
  bool hasStranded(ir::Varies control) const;
  /// Adds the waits that keep this set small, so that time stays linear.
  void requireRoom(ir::Varies control, Waits& waits) const;
  /// Returns the part of `waits` that orders anything, with its causes.
  Waits usefulPart(const Waits& waits) const;
  void apply(const Waits& waits);

  /// Returns whether anything was added or weakened.
  bool join(const Pending& other);
  template <class Change>
  void update(Change&& change) {
    Pending changed;
    for (Record& record : records_) {
      change(record);
      changed.merge(record);
    }
    *this = std::move(changed);
  }

private:
  bool merge(const Record& record);
  void mergeOldest();

  std::vector<Record> records_;
};

} // namespace ptoc::passes
