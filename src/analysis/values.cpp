// Numbers the values of tiles. Control flow is structured, so one walk places every merge.
#include "ptoc/analysis/values.h"

#include "ptoc/analysis/access.h"

namespace ptoc::analysis {

using namespace ir;

class Values::Numbering {
public:
  Numbering(Values& values, Module& module) : result_(values), values_(values.values_), module_(module) {}

  void run() {
    result_.accesses_.reserve(module_.ops.size());
    tiles_.reserve(module_.buffers.size());
    forEachAccess(module_, module_.body, [&](const Access& access) {
      Tile& tile = tiles_[access.ref.buffer];
      if (!tile.firstBox)
        tile.firstBox = access.ref;
      tile.hasOneBox = tile.hasOneBox && sameBox(tile.firstBox, access.ref);
    });
    findRedefined(module_.body, 0, nullptr);
    number(module_.body, 0);
    markUsed();
  }

private:
  struct Tile {
    Ref firstBox;
    bool hasOneBox = true;
    int depth = 0;
    ValueId current;
  };
  /// Tiles, each with one of its values.
  using Changes = std::vector<std::pair<BufferId, ValueId>>;

  bool hasValues(BufferId buffer) const {
    return !module_[buffer].isTensor() && module_[buffer].space != Space::Reg;
  }

  bool defines(const Op& op, const Access& access) {
    return hasValues(access.ref.buffer) && overwrites(module_, op, access) &&
           (tiles_[access.ref.buffer].hasOneBox || coversTile(module_, access.ref));
  }

  /// Notes for each loop the tiles from outside it that it redefines. Adds the block's to `found`.
  void findRedefined(Block block, int depth, std::vector<BufferId>* found) {
    for (const OpId id : block) {
      const Op& op = module_[id];
      if (op.buffer)
        tiles_[op.buffer].depth = depth;
      if (found)
        forEachAccess(module_, op, [&](const Access& access) {
          if (defines(op, access))
            found->push_back(access.ref.buffer);
        });
      if (op.kind != OpKind::For) {
        findRedefined(op.body, depth + 1, found);
        findRedefined(op.orElse, depth + 1, found);
        continue;
      }
      std::vector<BufferId>& own = redefined_[id];
      findRedefined(op.body, depth + 1, &own);
      std::erase_if(own, [&](BufferId tile) { return tiles_[tile].depth > depth; });
      std::sort(own.begin(), own.end());
      own.erase(std::unique(own.begin(), own.end()), own.end());
      if (found)
        found->insert(found->end(), own.begin(), own.end());
    }
  }

  void define(const Value& value) {
    ValueId& current = tiles_[value.tile].current;
    log_.emplace_back(value.tile, current);
    current = values_.add(value);
  }

  void number(Block block, int depth) {
    for (const OpId id : block) {
      if (module_[id].kind == OpKind::If)
        numberIf(id, depth);
      else if (module_[id].kind == OpKind::For)
        numberLoop(id, depth);
      else
        walk(module_, Block(&id, 1), [&](OpId inner) { numberOp(inner, id, depth); });
    }
  }

  void numberOp(OpId id, OpId statement, int depth) {
    const Op& op = module_[id];
    if (op.buffer && hasValues(op.buffer))
      define({Value::Kind::Undefined, op.buffer, statement, depth, {}});
    forEachAccess(module_, op, [&](const Access& access) {
      if (defines(op, access))
        define({Value::Kind::Written, access.ref.buffer, statement, depth, {}});
      const ValueId value = result_.accesses_[id][slotOf(access)] = tiles_[access.ref.buffer].current;
      if (value)
        result_.used_[value] = 1;
    });
  }

  /// Numbers a nested block, undoes its changes, and returns the last value of each outer tile that it
  /// changed.
  Changes numberNested(Block block, int depth) {
    const size_t mark = log_.size();
    number(block, depth + 1);
    Changes last;
    for (size_t i = mark; i < log_.size(); ++i)
      if (const auto [tile, before] = log_[i]; before && values_[before].depth <= depth)
        last.emplace_back(tile, tiles_[tile].current);
    for (; log_.size() > mark; log_.pop_back())
      tiles_[log_.back().first].current = log_.back().second;
    return last;
  }

  void numberIf(OpId id, int depth) {
    Changes changes = numberNested(module_[id].body, depth);
    const Changes otherArm = numberNested(module_[id].orElse, depth);
    changes.insert(changes.end(), otherArm.begin(), otherArm.end());
    for (const auto& [tile, last] : changes) {
      if (Value& merge = values_[tiles_[tile].current]; merge.statement == id)
        merge.incoming[1] = last;
      else
        define({Value::Kind::Merged, tile, id, depth, {last, tiles_[tile].current}});
    }
  }

  void numberLoop(OpId id, int depth) {
    for (const BufferId tile : redefined_[id])
      define({Value::Kind::Merged, tile, id, depth, {tiles_[tile].current, {}}});
    for (const auto& [tile, last] : numberNested(module_[id].body, depth))
      values_[tiles_[tile].current].incoming[1] = last;
  }

  void markUsed() {
    std::vector<ValueId> work;
    for (uint32_t index = 0; index < values_.size(); ++index)
      if (result_.isUsed(ValueId{index}))
        work.push_back(ValueId{index});
    while (!work.empty()) {
      const Value& value = values_[work.back()];
      work.pop_back();
      for (const ValueId incoming : value.incoming)
        if (incoming && !result_.isUsed(incoming))
          result_.used_[work.emplace_back(incoming)] = 1;
    }
  }

  Values& result_;
  Store<Value>& values_;
  Module& module_;
  SideTable<Buffer, Tile> tiles_;
  std::unordered_map<OpId, std::vector<BufferId>> redefined_;
  /// Each change to a tile's current value, with the value before it.
  Changes log_;
};

Values::Values(Module& module) {
  Numbering(*this, module).run();
}

} // namespace ptoc::analysis
