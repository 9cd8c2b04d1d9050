// Transfers and multiplies.
#include "sim/commands.h"

#include "ptoc/support/bits.h"
#include "ptoc/support/integers.h"
#include "sim/copy.h"
#include "sim/mx.h"

#include <cmath>
#include <cstring>
#include <fmt/format.h>
#include <utility>

namespace ptoc::sim {
namespace {

bool hasNan(const float* values, int64_t count) {
  return std::any_of(values, values + count, [](float value) { return std::isnan(value); });
}

/// The rows of a product that one thread computes. Each band unpacks the whole right operand, and handing it
/// over takes a few microseconds, so none is small.
int64_t rowsOfBand(int64_t rows, int64_t workPerRow, int threads) {
  constexpr int64_t kLeastRows = 32, kLeastWork = 1 << 20;
  return roundUp(std::max(ceilDiv(rows, threads), ceilDiv(kLeastWork, workPerRow + 1)), kLeastRows);
}

/// How many of so many rows lie in the first half of their block.
int64_t rowsOfOnePass(int64_t rows, int64_t block) {
  return rows / block * (block / 2) + std::min(rows % block, block / 2);
}

} // namespace

CoreSet Commands::receiversOf(const Core& core, const TransferCommand& command) const {
  const Mesh mesh = machine_.target.mesh;
  const bool alongRow = command.route.kind == Transfer::RowMulticast;
  const int positions = alongRow ? mesh.cols : mesh.rows, column = core.id % mesh.cols;
  const auto mask = static_cast<uint64_t>(command.mask.in(core.registers));
  if (mask == 0 || static_cast<int>(std::bit_width(mask)) > positions)
    trap(Diag::IllegalInstruction,
         fmt::format("illegal route: the multicast mask {:#x} must name some of the {} cores of a {}", mask,
                     positions, alongRow ? "row" : "column"));
  CoreSet receivers = 0;
  for (const int position : Bits(mask))
    receivers |= CoreSet{1} << (alongRow ? core.id - column + position : position * mesh.cols + column);
  return receivers;
}

void Commands::resolve(const Core& core, const TransferCommand& command) {
  const Shape whole = evaluate(command.shape, core.registers);
  Shape window = whole;
  Index start{};
  for (size_t axis = 0; axis < command.window.size(); ++axis) {
    const int64_t length = whole.lengths[axis];
    start[axis] = std::clamp<int64_t>(command.window[axis].low.in(core.registers), 0, length);
    window.lengths[axis] =
        std::clamp(command.window[axis].high.in(core.registers), start[axis], length) - start[axis];
  }
  TransferJob& job = transfer_;
  job.pad.reset();
  if (command.pad && window.lengths != whole.lengths) {
    job.pad = command.pad->in(core.registers);
    machine_.resolve(core, job.padded, command.destination, command.dtype, whole, true);
  }
  machine_.resolve(core, job.source, command.source, command.dtype, window, false, start);
  machine_.resolve(core, job.destination, command.destination, command.dtype, window, true, start);
  if (!isMx(command.dtype)) // Whole blocks keep every rule.
    rules_.check({command, core.registers, window, start, job.source.box, job.destination.box});
}

void Commands::check(const Core& core, Agent agent) {
  const TransferJob& job = transfer_;
  const Space space = job.source.box.space;
  if (space == job.written().box.space && (job.receivers >> core.id & 1U) != 0)
    if (const std::optional<Range> bytes = firstOverlap(job.source.ranges, job.written().ranges))
      trap(Diag::Race, fmt::format("race on {} of core {}: the command's source overlaps its destination",
                                   describe(space, *bytes), core.id));
  machine_.read(core, agent, job.source);
  machine_.checkBlocks(core, agent, job.source, job.written().box.space != Space::Dram);
  if (!machine_.memories.mayBeUndefined(job.written()))
    machine_.requireDefined(core, job.source);
  const UndefinedBytes undefined = machine_.memories.undefinedBytes(core.id, job.source);
  const int64_t tracking = undefined.empty() ? 0
                                             : std::ssize(undefined) + countPieces(job.source.box) +
                                                   countPieces(job.destination.box);
  for (const int receiver : Bits(job.receivers)) {
    machine_.charge(tracking + std::ssize(job.written().ranges));
    machine_.write(core, agent, receiver, job.written());
    if (job.pad)
      machine_.memories.define(receiver, job.padded);
    machine_.memories.define(receiver, job.destination, undefined);
  }
}

void Commands::transfer(Core& core, const TransferCommand& command) {
  const Route& route = command.route;
  const bool multicast = command.isMulticast();
  TransferJob& job = transfer_;
  job.sender = core.id;
  job.receivers = multicast ? receiversOf(core, command) : CoreSet{1} << core.id;
  resolve(core, command);
  const int64_t elements = job.written().box.elements;
  machine_.timeline.issueTransfer(core, route,
                                  {packedBytes(job.written().box.dtype, elements),
                                   multicast ? job.receivers : 0,
                                   packedBytes(job.source.box.dtype, job.source.box.elements)},
                                  {job.receivers, banksOf(machine_.target, job.written().box)});
  if (multicast) {
    core.multicasting |= bitOf(route.unit);
    core.multicastSites[static_cast<size_t>(route.unit)] = core.site;
  }
  check(core, agentOf(route.unit));
  if (elements == 0 || !machine_.computes(core))
    return;
  machine_.charge(elements * (1 + std::popcount(job.receivers)) / kLaneOperationsPerStep);
  // Such a store is never held back, so that a fault names it.
  const bool checksPadding = machine_.memories.mayReachPadding(core.id, job.destination);
  if (machine_.jitter && !checksPadding)
    machine_.jitter->hold(core.id, route.unit, [this, job] { move(job); });
  else
    move(job);
  if (checksPadding)
    machine_.memories.checkPadding(core.id, job.destination);
}

void Commands::move(const TransferJob& job) {
  const int first = *Bits(job.receivers);
  const View from = machine_.memories.view(job.sender, job.source),
             to = machine_.memories.view(first, job.written());
  if (job.pad)
    fillRanges(to, job.padded.ranges, sizeOf(job.padded.box.dtype), *job.pad);
  copyBox(to, job.destination.box, from, job.source.box);
  for (const int receiver : Bits(job.receivers & (job.receivers - 1))) {
    const View other = machine_.memories.view(receiver, job.written());
    for (const Range range : job.written().ranges)
      std::memcpy(other.at(range.begin), to.at(range.begin), range.size());
  }
}

void Commands::resolve(const Core& core, Factor& factor, const BoxOperand& matrix, DType dtype,
                       const Shape& shape) {
  factor.scales.box.elements = 0;
  factor.address = matrix.address.in(core.registers);
  factor.pitch = matrix.pitch.in(core.registers);
  if (!matrix.mx)
    return machine_.resolve(core, factor, matrix, dtype, shape, false);
  // Whole blocks are one range of bytes. Otherwise the multiply must not touch the other rows' parts of them.
  if (shape.lengths[0] % kMxGroup == 0)
    return machine_.resolve(core, factor, matrix, dtype, shape, false);
  BoxOperand field = matrix;
  field.mx->kind = MxPart::Kind::Elements;
  machine_.resolve(core, factor, field, dtype, shape, false);
  field.mx->kind = MxPart::Kind::Scales;
  field.steps[1] = {Step::Kind::Bytes, {packedBytes(field.mx->format, 1)}};
  machine_.resolve(core, factor.scales, field, dtype, {2, {shape.lengths[0], shape.lengths[1] / kMxGroup}},
                   false);
}

void Commands::resolve(const Core& core, const MmaCommand& command, int64_t batch, MultiplyJob& job) {
  const Shape shape = evaluate(std::array{command.m, command.n, command.k}, core.registers);
  const bool isOnePass = command.left.steps[0].kind == Step::Kind::Stripes;
  job.core = core.id;
  job.m = isOnePass ? rowsOfOnePass(shape.lengths[0], machine_.target.block) : shape.lengths[0];
  job.n = shape.lengths[1];
  job.k = shape.lengths[2];
  job.continuesSum = batch > 0 && command.strides[2].in(core.registers) == 0;
  job.clear = command.clear.in(core.registers) != 0 && !job.continuesSum;
  const auto inBatch = [&](const BoxOperand& matrix, Value stride) -> const BoxOperand* {
    if (batch == 0)
      return &matrix;
    moved_ = matrix;
    moved_.address.constant =
        wrappingAdd(matrix.address.constant, wrappingMultiply(batch, stride.in(core.registers)));
    return &moved_;
  };
  resolve(core, job.left, *inBatch(command.left, command.strides[0]), command.dtype, {2, {job.m, job.k}});
  resolve(core, job.right, *inBatch(command.right, command.strides[1]), command.dtype, {2, {job.n, job.k}});
  machine_.resolve(core, job.accumulator, *inBatch(command.accumulator, command.strides[2]), DType::F32,
                   {2, {job.m, job.n}}, true);
}

/// All the matrices of one operand lie in one bank.
BankSet Commands::bankOf(std::span<const MultiplyJob> jobs, Factor MultiplyJob::* factor) const {
  Box all = (jobs[0].*factor).box;
  for (const MultiplyJob& job : jobs)
    for (const Box* box : {&(job.*factor).box, &(job.*factor).scales.box})
      if (!box->empty())
        all.span = {std::min(all.span.begin, box->span.begin), std::max(all.span.end, box->span.end)};
  return soleBankOf(machine_.target, all);
}

void Commands::check(const Core& core, const MultiplyJob& job) {
  for (const Operand* operand :
       std::initializer_list<const Operand*>{&job.left, &job.left.scales, &job.right, &job.right.scales})
    if (!operand->box.empty()) {
      machine_.read(core, agentOf(Unit::Tc), *operand);
      machine_.requireDefined(core, *operand);
    }
  if (job.continuesSum)
    return;
  // The accumulator's read needs no record of its own: whatever races with it races with the write.
  if (!job.clear) {
    machine_.checkBlocks(core, agentOf(Unit::Tc), job.accumulator);
    machine_.dependOn(core, job.accumulator);
    machine_.timeline.traceAccess(core, core.id, Space::Rsram, job.accumulator.box.span, false);
  }
  machine_.write(core, agentOf(Unit::Tc), core.id, job.accumulator);
  if (!job.clear)
    machine_.requireDefined(core, job.accumulator);
  machine_.memories.define(core.id, job.accumulator);
}

void Commands::multiply(Core& core, const MmaCommand& command) {
  multiplies_.resize(std::max<size_t>(multiplies_.size(), command.batches));
  const std::span<MultiplyJob> jobs = std::span(multiplies_).first(command.batches);
  for (int64_t batch = 0; batch < command.batches; ++batch)
    resolve(core, command, batch, jobs[batch]);
  const TensorCore& unit = machine_.target.tensorCore;
  const int64_t m = jobs[0].m, n = jobs[0].n, k = jobs[0].k;
  const int64_t cycles = unit.cycles(m, n, command.left.mx ? ceilDiv(k, unit.mxSpeedup) : k);
  machine_.timeline.issueMultiply(
      core, saturatingProduct(command.batches, cycles),
      {saturatingProduct(saturatingProduct(m * n, k), command.batches),
       saturatingProduct(unit.m * unit.n, unit.k) * (command.left.mx ? unit.mxSpeedup : 1)},
      bankOf(jobs, &MultiplyJob::left) | bankOf(jobs, &MultiplyJob::right));
  for (const MultiplyJob& job : jobs)
    check(core, job);

  if (jobs[0].accumulator.box.empty() || !machine_.computes(core))
    return;
  machine_.charge(command.batches *
                  (m * n * k / kMultiplyAddsPerStep + (m * n + m * k + n * k) / kLaneOperationsPerStep));
  const auto computeAll = [this](std::span<const MultiplyJob> all) {
    bool madeNan = false;
    for (const MultiplyJob& job : all)
      madeNan = compute(job) || madeNan;
    return madeNan;
  };
  const uint32_t site = core.site;
  if (machine_.jitter)
    machine_.jitter->hold(core.id, Unit::Tc,
                          [this, computeAll, held = std::vector(jobs.begin(), jobs.end()), site,
                           cycle = machine_.timeline.workStart()] {
                            if (computeAll(held))
                              machine_.noteNan(held[0].core, site, cycle);
                          });
  else if (computeAll(jobs))
    machine_.timeline.onceTimed(
        [this, id = core.id, site](Range work) { machine_.noteNan(id, site, work.begin); });
}

bool Commands::compute(const MultiplyJob& job) {
  // Each matrix starts on a cache line, so that vectors seldom straddle two.
  constexpr int64_t kLine = 64, kFloatsPerLine = kLine / sizeof(float);
  const auto room = [](int64_t elements) { return roundUp(elements, kFloatsPerLine); };
  floats_.resize(std::max<size_t>(floats_.size(), room(job.m * job.k) + room(job.m * job.n) +
                                                      room(job.n * job.k) + kFloatsPerLine));
  float* const a = floats_.data() + (0 - reinterpret_cast<uintptr_t>(floats_.data())) % kLine / sizeof(float);
  float *const c = a + room(job.m * job.k), *const b = c + room(job.m * job.n);

  const Kernels& kernels = machine_.kernels;
  const View left = machine_.memories.view(job.core, job.left),
             right = machine_.memories.view(job.core, job.right),
             accumulator = machine_.memories.view(job.core, job.accumulator);
  const auto isMx = [](const Factor& factor) { return factor.box.mx && !factor.box.empty(); };
  const bool watchesForNan = machine_.options.findFirstNan;
  std::optional<Bf16Blocks> blocks;
  if (isMx(job.right)) {
    readMxMatrix(job.right.box.mx->format, right.at(job.right.address), job.right.pitch, job.n, job.k, b);
  } else if (watchesForNan || job.right.box.dtype != DType::Bf16 || job.right.box.empty() ||
             machine_.target.block != Bf16Blocks::kSide) {
    kernels.load({right, job.right.box, 0, job.n * job.k}, b);
  } else {
    blocks = {right.at(job.right.address), job.right.pitch * Bf16Blocks::kBytes, Bf16Blocks::kBytes};
    // An `nz` matrix is the `zz` blocks of its transpose, in the other order.
    if (job.right.box.layout == Layout::Nz)
      std::swap(blocks->down, blocks->across);
  }
  if (isMx(job.left))
    readMxMatrix(job.left.box.mx->format, left.at(job.left.address), job.left.pitch, job.m, job.k, a);

  std::atomic<bool> hadNan = watchesForNan && hasNan(b, job.n * job.k), endsWithNan = false;
  const int64_t band = rowsOfBand(job.m, job.n * job.k, machine_.workers.threads());
  machine_.workers.forEach(ceilDiv(job.m, band), [&](int64_t piece) {
    const int64_t row = piece * band, rows = std::min(band, job.m - row);
    const Part factors{left, job.left.box, row * job.k, rows * job.k},
        sums{accumulator, job.accumulator.box, row * job.n, rows * job.n};
    const Product product{c + sums.first, a + factors.first, rows, job.n, job.k};
    if (!isMx(job.left))
      kernels.load(factors, a + factors.first);
    if (job.clear)
      std::fill_n(product.c, sums.count, 0.0F);
    else
      kernels.load(sums, product.c);
    if (watchesForNan && (hasNan(product.a, factors.count) || hasNan(product.c, sums.count)))
      hadNan = true;
    if (blocks)
      kernels.multiplyBlocks(product, *blocks);
    else
      kernels.multiply(product, b);
    kernels.store(sums, product.c);
    if (watchesForNan && hasNan(product.c, sums.count))
      endsWithNan = true;
  });
  return endsWithNan && !hadNan;
}

} // namespace ptoc::sim
