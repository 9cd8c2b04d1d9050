// Finds the edges of the dependence graph, in one walk over its nodes.
//
// Each buffer keeps the accesses that are still exposed. A write hides the earlier accesses to its own box,
// since whatever conflicts with them conflicts with it too:
//
//   0: copy %X -> %t      exposed: 0
//   1: reduce %t -> %s    exposed: 0, 1     edge 0 -> 1
//   2: exp %t -> %t       exposed: 2        edges 0 -> 2 and 1 -> 2
//   3: copy %t -> %Y      exposed: 2, 3     edge 2 -> 3
//
// Edges between trips go from the accesses that are exposed at the end to those that no write precedes.
#include "analysis/dependence_finder.h"

#include "ptoc/analysis/access.h"

#include <unordered_set>

namespace ptoc::analysis {

using namespace ir;

namespace {

/// A footprint of one node.
struct Use {
  NodeId node = 0;
  Footprint footprint;
  /// Whether an earlier or a later node of the trip conflicts with it.
  bool hasEarlier = false;
  bool hasLater = false;
  /// Whether an earlier node of the trip writes its box.
  bool isOverwritten = false;
};

Dependence between(const Use& earlier, const Use& later, int distance) {
  const Footprint& first = earlier.footprint;
  return {earlier.node,
          later.node,
          distance,
          static_cast<UnitSet>(first.unit & ~bitOf(Unit::Vector)),
          first.remote || later.footprint.remote,
          !later.footprint.writes,
          first.buffer};
}

/// Sorts the edges, and makes one of all that join the same nodes at the same distance.
void mergeParallel(std::vector<Dependence>& edges) {
  const auto key = [](const Dependence& edge) { return std::tuple(edge.from, edge.to, edge.distance); };
  std::stable_sort(edges.begin(), edges.end(), [&](const auto& a, const auto& b) { return key(a) < key(b); });
  size_t count = 0;
  for (const Dependence edge : edges) {
    if (count == 0 || key(edges[count - 1]) != key(edge)) {
      edges[count++] = edge;
      continue;
    }
    Dependence& kept = edges[count - 1];
    kept.units |= edge.units;
    kept.barrier = kept.barrier || edge.barrier;
    kept.buffer = edge.isFlow && !kept.isFlow ? edge.buffer : kept.buffer;
    kept.isFlow = kept.isFlow || edge.isFlow;
  }
  edges.resize(count);
}

class Finder {
public:
  Finder(const Machine& machine, const Op* loop, size_t memory)
      : machine_(machine), module_(machine.module), exprs_(module_.exprs), loop_(loop), memory_(memory) {}

  Dependences run(std::span<const Block> nodes) {
    for (NodeId node = 0; node < nodes.size(); ++node) {
      found_.horizons.push_back(0);
      followScalars(node, nodes[node]);
      followBytes(node, nodes[node]);
    }
    if (loop_)
      connectTrips();
    mergeParallel(found_.edges);
    return std::move(found_);
  }

private:
  struct History {
    /// Indices into `uses_`. `all` is kept only for a loop.
    std::vector<uint32_t> reads, writes, all;
    /// Just past the last node whose access was forgotten.
    NodeId horizon = 0;
  };

  /// A node follows the `load`s whose values it uses, and the last `assert` on each of its variables.
  void followScalars(NodeId node, Block statements) {
    const auto follow = [&](NodeId source) {
      if (source != node)
        found_.edges.push_back({.from = source, .to = node, .isFlow = true});
    };
    if (certainFault_)
      follow(*certainFault_);
    walk(module_, statements, [&](OpId id) {
      const Op& op = module_[id];
      forEachScalar(op, [&](ExprId scalar) {
        if (exprs_[scalar].varBits == 0)
          return;
        exprs_.forEachVar(scalar, [&](VarId var) {
          if (const auto source = sources_.find(var); source != sources_.end())
            follow(source->second);
          if (const auto guard = guards_.find(var); guard != guards_.end())
            follow(guard->second);
          if (op.kind == OpKind::Assert || op.kind == OpKind::Uniform)
            guards_[var] = node;
        });
      });
      if (op.kind == OpKind::Assert && exprs_.is(op.inputs[0].scalar, 0))
        certainFault_ = node;
      if (op.var && sources_.insert_or_assign(op.var, node).second)
        innerVars_.push_back(op.var);
    });
  }

  void followBytes(NodeId node, Block statements) {
    footprints_.clear();
    walk(module_, statements, [&](OpId id) {
      machine_.addFootprints(id, footprints_);
      forEachAccess(module_, module_[id], [&](const Access& access) {
        if (module_[access.ref.buffer].isCell())
          footprints_.push_back({.op = id,
                                 .buffer = access.ref.buffer,
                                 .box = access.ref.subs,
                                 .space = Space::Reg,
                                 .writes = access.isResult()});
      });
      if (module_[id].buffer && module_[module_[id].buffer].space != Space::Reg)
        privateTiles_.insert(module_[id].buffer);
    });
    const size_t first = uses_.size();
    for (const Footprint& footprint : footprints_)
      if (!privateTiles_.contains(footprint.buffer))
        connect(uses_.emplace_back(Use{node, footprint}));
    for (size_t use = first; use < uses_.size(); ++use)
      expose(static_cast<uint32_t>(use));
  }

  void connect(Use& later) {
    const History& history = histories_[later.footprint.buffer];
    found_.horizons.back() = std::max(found_.horizons.back(), history.horizon);
    const auto follow = [&](std::span<const uint32_t> exposed) {
      for (const uint32_t index : exposed) {
        Use& earlier = uses_[index];
        if (!conflict(exprs_, earlier.footprint, later.footprint))
          continue;
        found_.edges.push_back(between(earlier, later, 0));
        earlier.hasLater = later.hasEarlier = true;
        later.isOverwritten = later.isOverwritten || hides(earlier, later);
      }
    };
    follow(history.writes);
    if (later.footprint.writes)
      follow(history.reads);
  }

  static bool hides(const Use& write, const Use& other) {
    return write.footprint.writes && write.node != other.node &&
           sameBox(write.footprint.box, other.footprint.box);
  }

  void expose(uint32_t index) {
    const Use& use = uses_[index];
    History& history = histories_[use.footprint.buffer];
    if (use.footprint.writes)
      for (std::vector<uint32_t>* exposed : {&history.reads, &history.writes})
        std::erase_if(*exposed, [&](uint32_t earlier) { return hides(use, uses_[earlier]); });
    std::vector<uint32_t>& exposed = use.footprint.writes ? history.writes : history.reads;
    exposed.push_back(index);
    if (exposed.size() > memory_) {
      history.horizon = std::max(history.horizon, uses_[exposed.front()].node + 1);
      exposed.erase(exposed.begin());
    }
    if (loop_)
      history.all.push_back(index);
  }

  void connectTrips() {
    for (const OpId id : loop_->body)
      if (const auto used = histories_.find(module_[id].buffer); used != histories_.end()) {
        found_.tripTiles.push_back(describeTripTile(used->first, used->second));
        histories_.erase(used);
      }
    for (uint32_t index = 0; index < uses_.size(); ++index) {
      const Use& use = uses_[index];
      const auto outer = histories_.find(use.footprint.buffer);
      if (outer == histories_.end())
        continue;
      const std::vector<uint32_t>& exposed =
          use.footprint.writes ? outer->second.writes : outer->second.reads;
      if (std::binary_search(exposed.begin(), exposed.end(), index))
        connectToLaterTrips(use, outer->second);
    }
  }

  DependenceGraph::TripTile describeTripTile(BufferId buffer, const History& history) const {
    DependenceGraph::TripTile tile{buffer, {}, {}};
    for (const uint32_t last : history.all) {
      if (tile.users.empty() || tile.users.back() != uses_[last].node)
        tile.users.push_back(uses_[last].node);
      for (const uint32_t first : history.all)
        if (!uses_[last].hasLater && !uses_[first].hasEarlier)
          tile.reuses.push_back(between(uses_[last], uses_[first], 0));
    }
    mergeParallel(tile.reuses);
    return tile;
  }

  /// Only the nearest trip that may conflict gets an edge, since trips keep their order.
  void connectToLaterTrips(const Use& earlier, const History& history) {
    std::array<std::optional<Footprint>, DependenceGraph::kFurthestDistance> shifted;
    for (const uint32_t index : history.all) {
      const Use& later = uses_[index];
      if (later.isOverwritten || !(earlier.footprint.writes || later.footprint.writes))
        continue;
      for (int distance = 1; distance <= DependenceGraph::kFurthestDistance; ++distance) {
        std::optional<Footprint>& then = shifted[distance - 1];
        if (!then) {
          then = earlier.footprint;
          then->box = substituteBox(module_, then->box, earlierTrip(distance));
        }
        if (conflict(exprs_, *then, later.footprint)) {
          found_.edges.push_back(between(earlier, later, distance));
          break;
        }
      }
    }
  }

  /// The variables that the body defines had other values then.
  Substitution& earlierTrip(int distance) {
    const auto unknown = [&](Range range) { return exprs_.read(exprs_.newVar({.range = range})); };
    while (std::ssize(earlierTrips_) < distance) {
      ExprId trips = exprs_.integer(std::ssize(earlierTrips_) + 1);
      if (exprs_.is(trips, DependenceGraph::kFurthestDistance))
        trips = exprs_.add(trips, unknown({0, module_.mostTrips(*loop_)}));
      Substitution& substitution = earlierTrips_.emplace_back(tripsAgo(module_, *loop_, trips));
      for (const VarId var : innerVars_)
        substitution.bind(var, unknown(exprs_[var].range));
    }
    return earlierTrips_[distance - 1];
  }

  const Machine& machine_;
  Module& module_;
  Exprs& exprs_;
  const Op* loop_;
  size_t memory_;
  Dependences found_;
  std::vector<Footprint> footprints_;
  std::vector<Use> uses_;
  std::pmr::monotonic_buffer_resource arena_;
  std::pmr::unordered_map<BufferId, History> histories_{&arena_};
  /// Declared inside one node.
  std::unordered_set<BufferId> privateTiles_;
  /// The node that defines each variable, and the last that checks it.
  std::unordered_map<VarId, NodeId> sources_, guards_;
  /// An `assert 0` guards code that would be out of bounds whatever its variables.
  std::optional<NodeId> certainFault_;
  std::vector<VarId> innerVars_;
  std::vector<Substitution> earlierTrips_;
};

} // namespace

bool conflict(const Exprs& exprs, const Footprint& a, const Footprint& b) {
  if (!a.writes && !b.writes)
    return false;
  if (a.buffer == b.buffer)
    return mayOverlap(exprs, a.box, b.box);
  return a.space == b.space && (a.banks & b.banks) != 0 && a.firstByte < b.endByte && b.firstByte < a.endByte;
}

Substitution tripsAgo(Module& module, const Op& loop, ExprId trips) {
  Exprs& exprs = module.exprs;
  Substitution earlier(exprs);
  earlier.bind(loop.var,
               exprs.sub(exprs.read(loop.var), exprs.scale(trips, module.intAttr(loop, AttrKey::Step))));
  return earlier;
}

Substitution lastTrip(Module& module, const Op& loop) {
  Exprs& exprs = module.exprs;
  Substitution last(exprs);
  last.bind(loop.var, exprs.add(loop.inputs[0].scalar, exprs.scale(exprs.add(module.tripCount(loop), -1),
                                                                   module.intAttr(loop, AttrKey::Step))));
  return last;
}

Dependences findDependences(const Machine& machine, std::span<const Block> nodes, const Op* loop,
                            size_t memory) {
  return Finder(machine, loop, memory).run(nodes);
}

} // namespace ptoc::analysis
