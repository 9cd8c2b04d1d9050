// Asks the machine about a key, and prices a template by what it emits, so that it need not state its cost.
#include "cost.h"

#include "builtin.h"
#include "ptoc/analysis/access.h"
#include "ptoc/analysis/reinterpret.h"

#include <utility>

namespace ptoc::tilelib {

using namespace ir;

namespace {

/// A run-time length with no useful bound is priced as this long.
constexpr int64_t kLongestPriced = int64_t{1} << 24;

/// An op that has a given key, in a module of its own.
class StandIn {
public:
  explicit StandIn(const Key& key) : module(key.target->mesh), builder(module) {
    InlineVector<Operand, kMaxInputs> inputs;
    for (const KeyOperand& input : key.inputs)
      inputs.push_back(operand(input));
    const Ref dest = key.isInPlace                            ? inputs[0].ref
                     : key.dest.kind == KeyOperand::Kind::Box ? operand(key.dest).ref
                                                              : Ref{};
    InlineVector<Ref, kMaxResults> moreDests;
    for (const KeyOperand& result : key.moreDests)
      moreDests.push_back(operand(result).ref);
    InlineVector<Attr, kAttrs.size()> attrs;
    for (const KeyAttr& attr : key.attrs)
      attrs.push_back(
          info(attr.key).type == AttrType::Core
              ? Attr{attr.key, scalar(attr.value, module.mesh.rows), scalar(attr.second, module.mesh.cols)}
              : Attr{attr.key, scalar(attr.value, 1), {}});
    op = {.kind = key.op,
          .inputs = module.keep(inputs),
          .dest = dest,
          .attrs = module.keep(attrs),
          .moreDests = module.keep(moreDests)};
  }

  Module module;
  Builder builder;
  Op op;

private:
  ExprId scalar(KeyScalar described, int64_t most) {
    if (described.kind == KeyScalar::Kind::Int)
      return module.exprs.integer(described.value);
    if (described.kind == KeyScalar::Kind::Float)
      return module.exprs.real(std::bit_cast<double>(described.value));
    ExprId& value = runTime_[described.value];
    if (!value) {
      Var var{.kind = Var::Kind::Unknown,
              .name = "n",
              .range = {0, std::clamp<int64_t>(most, 1, kLongestPriced)}};
      if (described.kind == KeyScalar::Kind::RunTimeFloat)
        var.floatType = DType::F32;
      value = module.exprs.read(module.exprs.newVar(var));
    }
    return value;
  }

  Operand operand(const KeyOperand& described) {
    if (described.kind == KeyOperand::Kind::Scalar)
      return scalar(described.scalar, 1);
    Sizes capacity;
    Shape lengths;
    InlineVector<Sub, kMaxAxes> subs;
    for (const KeyAxis& axis : described.axes) {
      capacity.push_back(axis.room);
      lengths.push_back(scalar(axis.length, axis.room));
      subs.push_back({Sub::Kind::Range, module.exprs.integer(0), lengths.back()});
    }
    Buffer buffer{
        .name = "x", .dtype = described.dtype, .space = described.space, .layout = described.layout};
    if (described.space == Space::Dram) {
      buffer.dims = module.keep(lengths);
      buffer.tensor = 0;
    } else {
      buffer.shape = module.keep(capacity);
    }
    return Ref{module.buffers.add(buffer), module.keep(subs)};
  }

  std::unordered_map<int64_t, ExprId> runTime_;
};

int64_t cyclesOfLegal(const analysis::Machine& machine, const Op& op) {
  return machine.unitOf(op) ? machine.busyCycles(op) : machine.target.scalarCycles;
}

class Pricer {
public:
  Pricer(Module& module, const Target& target, const PriceNested& priceNested, BufferId result)
      : module_(module), target_(target), priceNested_(priceNested), result_(result) {}

  Cost price(Block block) {
    const int64_t running = cyclesOf(block);
    return {running + endPhase(), peakScratch(block) + nestedScratch_};
  }

private:
  int64_t cyclesOf(Block block) {
    int64_t total = 0;
    for (const OpId id : block)
      total += cyclesOf(module_[id]);
    return total;
  }

  int64_t cyclesOf(const Op& op) {
    // Whole tiles mostly get one address.
    if (op.kind == OpKind::Alloc || analysis::reinterpretsWholeTiles(module_, op))
      return 0;
    if (op.kind == OpKind::If)
      return std::max(cyclesOf(op.body), cyclesOf(op.orElse));
    if (op.kind == OpKind::For) {
      const ExprId trips = module_.tripCount(op);
      return saturatingProduct(module_.exprs[trips].range.hi, cyclesOf(op.body) + tripCycles(target_));
    }
    const auto line = op.kind == OpKind::Mcast ? std::optional(module_.wordAttr<Direction>(op, AttrKey::Dir))
                                               : std::nullopt;
    const int64_t waiting = line == phase_ && op.dest != lastDest_ ? 0 : endPhase();
    phase_ = line;
    lastDest_ = op.dest;
    const analysis::Machine machine(module_, target_);
    if (!machine.violation(op))
      return waiting + cyclesOfLegal(machine, op);
    const Cost nested = priceNested_(keyOf(module_, op, target_));
    nestedScratch_ = std::max(nestedScratch_, nested.scratchBytes);
    return waiting + nested.cycles;
  }

  /// Neighbouring multicasts along one line share the barrier that announces them, unless their subscripts
  /// cannot tell their destinations apart.
  int64_t endPhase() { return std::exchange(phase_, std::nullopt) ? target_.barrierCycles : 0; }

  int64_t peakScratch(Block block) {
    std::vector<BufferId> tiles;
    SideTable<Buffer, size_t> lastUse;
    walk(module_, block, [&](OpId id) {
      const Op& op = module_[id];
      if (op.buffer && module_[op.buffer].space != Space::Reg)
        tiles.push_back(op.buffer);
      forEachRef(op, [&](Ref ref) { lastUse[ref.buffer] = tiles.size(); });
      const bool handsOver = (op.kind == OpKind::Reshape || op.kind == OpKind::Reinterpret) &&
                             analysis::coversTile(module_, op.inputs[0].ref);
      // The bytes then count as the newest tile's, or as those of the template's own result.
      if (handsOver && op.dest.buffer == result_)
        lastUse[op.inputs[0].ref.buffer] = 0;
      else if (handsOver && !tiles.empty() && op.dest.buffer == tiles.back())
        --lastUse[op.inputs[0].ref.buffer];
    });
    int64_t peak = 0;
    for (size_t born = 1; born <= tiles.size(); ++born) {
      int64_t live = 0;
      for (const BufferId tile : std::span(tiles).first(born))
        if (lastUse[tile] >= born)
          live += packedBytes(module_[tile].dtype, elementsOf(module_, module_.whole(tile)));
      peak = std::max(peak, live);
    }
    return peak;
  }

  Module& module_;
  const Target& target_;
  const PriceNested& priceNested_;
  BufferId result_;
  /// The line of the multicasts that no barrier has followed yet.
  std::optional<Direction> phase_;
  Ref lastDest_;
  int64_t nestedScratch_ = 0;
};

} // namespace

std::string_view whyNotNative(const Key& key) {
  StandIn standIn(key);
  const auto violation = analysis::Machine(standIn.module, *key.target).violation(standIn.op);
  return violation ? violation->reason : "";
}

int64_t tripCycles(const Target& target) {
  constexpr int64_t kInstructions = 6;
  return kInstructions * target.scalarCycles;
}

int64_t nativeCycles(const Key& key) {
  StandIn standIn(key);
  return cyclesOfLegal({standIn.module, *key.target}, standIn.op);
}

Cost measure(const std::function<void(Site&)>& build, const Key& key, const PriceNested& priceNested) {
  StandIn standIn(key);
  Site site(standIn.builder, standIn.op, key);
  build(site);
  return Pricer(standIn.module, *key.target, priceNested, standIn.op.dest.buffer)
      .price(standIn.builder.finish());
}

} // namespace ptoc::tilelib
