// Each full overwrite starts a version of its tile, and so does each join of control flow. A join that is
// read unites the versions that meet there. What is left are the tile's independent lives.
#include "passes/canonical/split_tiles.h"

#include "ptoc/analysis/access.h"
#include "ptoc/ir/builder.h"

#include <utility>

namespace ptoc::passes {

using namespace ir;

namespace {

struct Version;
using VersionId = Id<Version>;

struct Version {
  BufferId tile;
  /// The statement that starts it, and how deep that is.
  OpId anchor;
  int depth = 0;
  /// The versions that meet here, until a use unites them.
  std::array<VersionId, 2> incoming;
  /// Towards the outermost, earliest version of the same life.
  VersionId leader;
  bool used = false;
  BufferId renamed;
};

class Splitter {
public:
  explicit Splitter(Module& module) : module_(module), builder_(module) {}

  void run() {
    findSoleBoxes();
    number(module_.body, 0);
    for (uint32_t i = 0; i < versions_.size(); ++i)
      if (Version& version = versions_[VersionId{i}]; version.used && !version.leader) {
        version.renamed = module_.buffers.add(module_[version.tile]);
        declared_[version.anchor].push_back(version.renamed);
      }
    module_.body = rewrite(module_.body);
  }

private:
  struct Usage {
    Ref first;
    bool alwaysSameBox = true;
  };
  using Changes = std::vector<std::pair<BufferId, VersionId>>;

  void findSoleBoxes() {
    walk(module_, module_.body, [&](OpId id) {
      forEachRef(module_[id], [&](Ref ref) {
        Usage& usage = usage_[ref.buffer];
        if (!usage.first)
          usage.first = ref;
        usage.alwaysSameBox = usage.alwaysSameBox && analysis::sameBox(usage.first, ref);
      });
    });
  }

  bool startsVersion(const Op& op) {
    if (!op.dest || module_[op.dest.buffer].isTensor() || !analysis::overwritesDest(module_, op))
      return false;
    if (!usage_[op.dest.buffer].alwaysSameBox && !analysis::coversTile(module_, op.dest))
      return false;
    // What the author did in place stays in place, where that is free or memory is short.
    const bool readsTile = std::any_of(op.inputs.begin(), op.inputs.end(), [&](const Operand& input) {
      return input.ref.buffer == op.dest.buffer;
    });
    return !readsTile || !(isVectorOp(op.kind) || module_.settings.thrifty);
  }

  VersionId start(BufferId tile, OpId anchor, int depth, std::array<VersionId, 2> incoming = {}) {
    const VersionId version = versions_.add({tile, anchor, depth, incoming});
    log_.emplace_back(tile, current_[tile]);
    return current_[tile] = version;
  }

  VersionId leaderOf(VersionId version) {
    VersionId root = version;
    while (versions_[root].leader)
      root = versions_[root].leader;
    while (version != root)
      version = std::exchange(versions_[version].leader, root);
    return root;
  }

  void unite(VersionId a, VersionId b) {
    a = leaderOf(a);
    b = leaderOf(b);
    if (std::pair(versions_[b].depth, b) < std::pair(versions_[a].depth, a))
      std::swap(a, b);
    if (a != b)
      versions_[b].leader = a;
  }

  void use(VersionId first) {
    for (work_.assign(1, first); !work_.empty();) {
      const VersionId version = work_.back();
      work_.pop_back();
      versions_[version].used = true;
      for (VersionId& incoming : versions_[version].incoming)
        if (incoming) {
          unite(version, incoming);
          work_.push_back(std::exchange(incoming, {}));
        }
    }
  }

  /// Numbers a nested block, undoes its changes, and returns the last version of each outer tile that it
  /// changed.
  Changes numberNested(Block block, int depth) {
    const size_t mark = log_.size();
    number(block, depth + 1);
    Changes last;
    for (size_t i = mark; i < log_.size(); ++i)
      if (const auto [tile, before] = log_[i]; before && versions_[before].depth <= depth)
        last.emplace_back(tile, current_[tile]);
    for (; log_.size() > mark; log_.pop_back())
      current_[log_.back().first] = log_.back().second;
    return last;
  }

  void numberIf(OpId id, int depth) {
    Changes changes = numberNested(module_[id].body, depth);
    const Changes otherArm = numberNested(module_[id].orElse, depth);
    changes.insert(changes.end(), otherArm.begin(), otherArm.end());
    for (const auto& [tile, last] : changes) {
      if (Version& join = versions_[current_[tile]]; join.anchor == id)
        join.incoming[1] = last;
      else
        start(tile, id, depth, {last, current_[tile]});
    }
  }

  void numberLoop(OpId id, int depth) {
    walk(module_, module_[id].body, [&](OpId inner) {
      const Op& op = module_[inner];
      const VersionId before = op.dest ? current_[op.dest.buffer] : VersionId{};
      if (before && versions_[before].anchor != id && startsVersion(op))
        start(op.dest.buffer, id, depth, {before, {}});
    });
    for (const auto& [tile, last] : numberNested(module_[id].body, depth)) {
      versions_[current_[tile]].incoming[1] = last;
      if (versions_[current_[tile]].used)
        use(current_[tile]);
    }
  }

  void note(Ref ref) {
    if (ref && !module_[ref.buffer].isTensor())
      use(uses_.emplace_back(current_[ref.buffer]));
  }

  void number(Block block, int depth) {
    for (const OpId id : block) {
      const Op& op = module_[id];
      for (const Operand& input : op.inputs)
        note(input.ref);
      if (startsVersion(op))
        start(op.dest.buffer, id, depth);
      note(op.dest);
      if (op.kind == OpKind::Alloc)
        start(op.buffer, id, depth);
      else if (op.kind == OpKind::If)
        numberIf(id, depth);
      else if (op.kind == OpKind::For)
        numberLoop(id, depth);
    }
  }

  void rename(Ref& ref) {
    if (ref && !module_[ref.buffer].isTensor())
      ref.buffer = versions_[leaderOf(uses_[nextUse_++])].renamed;
  }

  Block rewrite(Block block) {
    return builder_.nested([&] {
      for (const OpId id : block) {
        for (const BufferId tile : std::as_const(declared_)[id])
          builder_.declare(tile);
        Op& op = module_[id];
        if (op.kind == OpKind::Alloc)
          continue;
        InlineVector<Operand, 3> inputs(op.inputs);
        for (Operand& input : inputs)
          rename(input.ref);
        op.inputs = module_.keep(inputs);
        rename(op.dest);
        for (Block* nested : {&op.body, &op.orElse})
          if (!nested->empty())
            *nested = rewrite(*nested);
        builder_.append(id);
      }
    });
  }

  Module& module_;
  Builder builder_;
  Store<Version> versions_;
  SideTable<Buffer, Usage> usage_;
  SideTable<Buffer, VersionId> current_;
  /// Each change to `current_`, with the value before it.
  Changes log_;
  /// The version of each reference to a tile, in program order.
  std::vector<VersionId> uses_;
  size_t nextUse_ = 0;
  std::vector<VersionId> work_;
  SideTable<Op, std::vector<BufferId>> declared_;
};

} // namespace

void splitTiles(Module& module) {
  Splitter(module).run();
}

} // namespace ptoc::passes
