// Gives each web of values a tile of its own. A web is the values that must share storage: those that meet in
// a merge that is used, and those that an op changes in place.
#include "passes/canonical/split_tiles.h"

#include "passes/retreat.h"
#include "ptoc/analysis/values.h"
#include "ptoc/ir/builder.h"

#include <utility>

namespace ptoc::passes {

using namespace ir;
using analysis::Value;
using analysis::ValueId;

namespace {

class Splitter {
public:
  explicit Splitter(Module& module) : module_(module), values_(module), builder_(module) {}

  void run() {
    walk(module_, module_.body, [&](OpId id) {
      uniteInPlace(id);
      if (module_[id].buffer)
        spareAllocs_[module_[id].buffer] = id;
    });
    for (ValueId id{0}; id.index < values_.size(); ++id.index)
      for (const ValueId incoming : values_[id].incoming)
        if (incoming && values_.isUsed(id))
          unite(id, incoming);
    for (ValueId id{0}; id.index < values_.size(); ++id.index)
      if (values_.isUsed(id) && leaderOf(id) == id)
        giveTile(id);
    module_.body = rewrite(module_.body);
  }

private:
  /// What the author did in place stays so, where that is free or memory is short. Fusion may part it later.
  void uniteInPlace(OpId id) {
    const Op& op = module_[id];
    if (!isVectorOp(op.kind) && !policyAt(module_, op).leastScratch)
      return;
    forEachAccess(module_, op, [&](const Access& result) {
      forEachAccess(module_, op, [&](const Access& input) {
        if (result.isResult() && !input.isResult() && input.ref.buffer == result.ref.buffer &&
            values_.of(id, input))
          unite(values_.of(id, input), values_.of(id, result));
      });
    });
  }

  /// A tile's first web keeps the tile and its `alloc`, so that later walks still go through memory in order.
  void giveTile(ValueId leader) {
    const Value& value = values_[leader];
    OpId alloc = std::exchange(spareAllocs_[value.tile], {});
    if (!alloc)
      alloc = module_.ops.add({.kind = OpKind::Alloc,
                               .loc = module_[value.tile].loc,
                               .buffer = module_.buffers.add(module_[value.tile])});
    tiles_[leader] = module_[alloc].buffer;
    declared_[value.statement].push_back(alloc);
  }

  ValueId leaderOf(ValueId value) {
    ValueId root = value;
    while (leaders_[root])
      root = leaders_[root];
    while (value != root)
      value = std::exchange(leaders_[value], root);
    return root;
  }

  /// The outermost, earliest value leads, since the web's tile is declared there.
  void unite(ValueId a, ValueId b) {
    a = leaderOf(a);
    b = leaderOf(b);
    if (std::pair(values_[b].depth, b) < std::pair(values_[a].depth, a))
      std::swap(a, b);
    if (a != b)
      leaders_[b] = a;
  }

  Block rewrite(Block block) {
    return builder_.nested([&] {
      for (const OpId id : block) {
        for (const OpId alloc : std::as_const(declared_)[id])
          builder_.append(alloc);
        Op& op = module_[id];
        if (op.buffer && module_[op.buffer].space != Space::Reg)
          continue;
        rewriteRefs(module_, op, [&](const Access& access) {
          const ValueId value = values_.of(id, access);
          return value ? Ref{tiles_[leaderOf(value)], access.ref.subs} : access.ref;
        });
        for (Block* nested : {&op.body, &op.orElse})
          if (!nested->empty())
            *nested = rewrite(*nested);
        builder_.append(id);
      }
    });
  }

  Module& module_;
  const analysis::Values values_;
  Builder builder_;
  SideTable<Value, ValueId> leaders_;
  /// By leader.
  SideTable<Value, BufferId> tiles_;
  SideTable<Buffer, OpId> spareAllocs_;
  /// The `alloc`s that go before each statement.
  SideTable<Op, std::vector<OpId>> declared_;
};

} // namespace

void splitTiles(Module& module) {
  Splitter(module).run();
}

} // namespace ptoc::passes
