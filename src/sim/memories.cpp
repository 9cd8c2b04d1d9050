// SRAM, and tensors in DRAM.
#include "sim/memories.h"

#include "ptoc/support/host_memory.h"
#include "sim/mx.h"
#include "sim/trap.h"

#include <fmt/format.h>
#include <utility>

namespace ptoc::sim {
namespace {

void checkLaunch(const Signature& signature, const Launch& launch) {
  bool matches =
      launch.tensors.size() == signature.tensors.size() && launch.scalars.size() == signature.scalars.size();
  for (size_t i = 0; matches && i < launch.tensors.size(); ++i) {
    const Array& array = launch.tensors[i];
    const std::optional<int64_t> bytes = byteCount(array.dtype, array.shape);
    matches = array.dtype == signature.tensors[i].dtype &&
              array.shape.size() == signature.tensors[i].dims.size() && bytes &&
              (array.bytes.empty() || *bytes == static_cast<int64_t>(array.bytes.size()));
  }
  if (!matches)
    reject(Diag::ArrayMismatch, {}, "the launch was not bound to this program's signature");
}

/// Whether a run of elements, counted from the start of `capacity`, lies within `extent`.
bool withinExtent(int64_t first, int64_t count, const std::vector<int64_t>& capacity,
                  const std::vector<int64_t>& extent) {
  size_t axis = capacity.size() - 1;
  int64_t inner = 1;
  for (; capacity[axis] == extent[axis]; --axis)
    inner *= capacity[axis];
  if (first % (inner * capacity[axis]) + count > inner * extent[axis])
    return false;
  for (first /= inner * capacity[axis]; axis-- > 0; first /= capacity[axis])
    if (first % capacity[axis] >= extent[axis])
      return false;
  return true;
}

void append(Ranges& ranges, Range range) {
  if (!ranges.empty() && ranges.back().end == range.begin)
    ranges.back().end = range.end;
  else
    ranges.push_back(range);
}

} // namespace

std::string describe(Space space, Range bytes) {
  return fmt::format("{} bytes [{}, {})", nameOf(space), bytes.begin, bytes.end);
}

Memories::Memories(const Program& program, const Launch& launch)
    : program_(program), launch_(launch), mesh_(program.target.mesh),
      srams_(mesh_.cores() * kSramSpaces.size()), materialized_(launch.tensors.size()) {
  checkLaunch(program.signature, launch);
  for (size_t i = 0; i < capacity_.size(); ++i)
    capacity_[i] = program.code->sramBytes[i].value_or(program.target.memories[i].bytes);
  for (size_t i = 0; i < launch.tensors.size(); ++i) {
    const TensorParam& param = program.signature.tensors[i];
    const std::vector<int64_t> capacity = shardBox(launch.tensors[i].shape, param.placement, mesh_, 0).extent;
    tensors_.push_back({capacity, ShardLayout(param, capacity, program.target)});
  }
  placeTensors();
}

void Memories::placeTensors() {
  const Memory& dram = program_.target.memory(Space::Dram);
  int64_t top = 0;
  for (const bool atLaunch : {false, true})
    for (size_t i = 0; i < tensors_.size(); ++i) {
      const std::optional<int64_t> fixed = program_.code->tensorAddresses[i];
      if (fixed.has_value() == atLaunch)
        continue;
      const TensorParam& param = program_.signature.tensors[i];
      Tensor& tensor = tensors_[i];
      const int64_t address = fixed.value_or(roundUp(top, dram.alignment));
      tensor.span = {address, address + tensor.layout.bytes()};
      top = std::max(top, tensor.span.end);
      if (address % dram.alignment != 0)
        reject(Diag::BadAddress, {},
               fmt::format("tensor '{}' is at {}, which is not a multiple of {}", param.name, address,
                           dram.alignment));
      if (top > dram.bytes)
        reject(Diag::DramOverflow, {},
               fmt::format("with '{}' the tensors need {} bytes of each core's DRAM, which has {}",
                           param.name, top, dram.bytes));
      if (tensor.span.size() > 0)
        byAddress_.push_back(i);
    }
  std::sort(byAddress_.begin(), byAddress_.end(), [&](size_t a, size_t b) {
    return std::pair(tensorAddress(a), a) < std::pair(tensorAddress(b), b);
  });
  for (size_t i = 1; i < byAddress_.size(); ++i)
    if (tensors_[byAddress_[i - 1]].span.overlaps(tensors_[byAddress_[i]].span))
      reject(Diag::BadAddress, {},
             fmt::format("tensors '{}' and '{}' overlap in DRAM",
                         program_.signature.tensors[byAddress_[i - 1]].name,
                         program_.signature.tensors[byAddress_[i]].name));
}

void Memories::locate(int core, Operand& operand, bool write) {
  const Box& box = operand.box;
  operand.ranges.clear();
  operand.isWritten = write;
  if (box.empty())
    return;
  if (box.space == Space::Dram) {
    locateInDram(core, operand, write);
    return;
  }
  const auto space = static_cast<size_t>(box.space);
  if (box.span.begin < 0 || box.span.end > capacity_[space])
    trap(Diag::OutOfBounds,
         fmt::format("out of bounds: the {} spans {}, but the program has {} bytes there",
                     write ? "write" : "read", describe(box.space, box.span), capacity_[space]));
  highest_[space] = std::max(highest_[space], box.span.end);
  footprint(box, operand.ranges);
}

void Memories::locateInDram(int core, Operand& operand, bool write) {
  const Range span = operand.box.span;
  const auto holder = std::partition_point(byAddress_.begin(), byAddress_.end(),
                                           [&](size_t i) { return tensors_[i].span.end <= span.begin; });
  if (holder == byAddress_.end() || !tensors_[*holder].span.overlaps(span))
    trap(Diag::OutOfBounds,
         fmt::format("out of bounds: {} belong to no tensor", describe(Space::Dram, span)));
  operand.tensor = *holder;
  const Tensor& tensor = tensors_[*holder];
  const TensorParam& param = program_.signature.tensors[*holder];
  if (span.begin < tensor.span.begin || span.end > tensor.span.end)
    trap(Diag::OutOfBounds,
         fmt::format("out of bounds: {} reach outside %{}, which has {}", describe(Space::Dram, span),
                     param.name, describe(Space::Dram, tensor.span)));
  const DType dtype = operand.box.mx ? operand.box.mx->format : operand.box.dtype;
  if (dtype != param.dtype)
    trap(Diag::IllegalInstruction, fmt::format("illegal instruction: the transfer moves {}, but %{} holds {}",
                                               nameOf(dtype), param.name, nameOf(param.dtype)));
  checkLayout(operand);
  if (write && param.intent == Intent::In)
    trap(Diag::OutOfBounds, fmt::format("out of bounds: {} are written, but %{} is read-only",
                                        describe(Space::Dram, span), param.name));

  const bool allInBounds =
      program_.target.rules.keepLayout || isMx(dtype) || extentOf(*holder, core) == tensor.capacity;
  if (param.intent != Intent::In || !allInBounds)
    footprint(operand.box, operand.ranges);
  if (!allInBounds)
    checkWithinShard(core, operand);
  if (param.intent == Intent::In)
    operand.ranges.clear();
}

void Memories::checkLayout(const Operand& operand) const {
  const TensorParam& param = program_.signature.tensors[operand.tensor];
  const Layout layout = storedLayout(param.dtype, tensors_[operand.tensor].layout.kind());
  if (operand.box.mx)
    requireTensorBlocks(operand.box, tensorAddress(operand.tensor));
  if (operand.box.layout == layout)
    return;
  const std::string how =
      fmt::format("%{} is stored as {}, not {}", param.name, nameOf(layout), nameOf(operand.box.layout));
  if (program_.target.rules.keepLayout)
    throw brokenRule("keep_layout", how);
  trap(Diag::IllegalInstruction, "illegal layout: " + how);
}

bool Memories::mayReachPadding(int core, const Operand& operand) {
  return (program_.target.rules.keepLayout || operand.box.mx) && operand.box.space == Space::Dram &&
         tensors_[operand.tensor].layout.hasPadding(extentOf(operand.tensor, core));
}

void Memories::checkPadding(int core, const Operand& written) {
  const Tensor& tensor = tensors_[written.tensor];
  const std::vector<int64_t>& extent = extentOf(written.tensor, core);
  const std::byte* shard = tensor.shards->bytesOf(core).data();
  const int64_t origin = tensor.span.begin;
  const std::function<void(Range)> requireZeros = [&](Range padding) {
    const std::byte* end = shard + padding.end;
    const std::byte* other =
        std::find_if(shard + padding.begin, end, [](std::byte x) { return x != std::byte{}; });
    if (other != end)
      throw brokenRule(
          "keep_layout",
          fmt::format("padding must stay zero, but the store sets byte {} of this core's shard of "
                      "%{}, which lies outside the extent {}",
                      other - shard, program_.signature.tensors[written.tensor].name, formatShape(extent)));
  };
  for (const Range range : written.ranges)
    tensor.layout.forEachPadding(extent, {range.begin - origin, range.end - origin}, requireZeros);
}

const std::vector<int64_t>& Memories::extentOf(size_t tensor, int core) {
  std::vector<std::vector<int64_t>>& extents = tensors_[tensor].extents;
  extents.resize(mesh_.cores());
  if (extents[core].empty())
    extents[core] =
        shardBox(launch_.tensors[tensor].shape, program_.signature.tensors[tensor].placement, mesh_, core)
            .extent;
  return extents[core];
}

void Memories::checkWithinShard(int core, const Operand& operand) {
  const Tensor& tensor = tensors_[operand.tensor];
  const TensorParam& param = program_.signature.tensors[operand.tensor];
  const std::vector<int64_t>& extent = extentOf(operand.tensor, core);
  const int64_t size = sizeOf(param.dtype);
  for (const Range range : operand.ranges) {
    const int64_t first = (range.begin - tensor.span.begin) / size;
    if (!withinExtent(first, ceilDiv(range.end - tensor.span.begin, size) - first, tensor.capacity, extent))
      trap(Diag::OutOfBounds,
           fmt::format(
               "out of bounds: {} reach outside this core's shard of %{}, which has the extent {} in room "
               "for {}",
               describe(Space::Dram, range), param.name, formatShape(extent), formatShape(tensor.capacity)));
  }
}

void Memories::limitPaddedBytes(size_t tensor) {
  const TensorParam& param = program_.signature.tensors[tensor];
  for (int core = 0; core < mesh_.cores(); ++core)
    if (param.intent != Intent::In || firstReplica(param.placement, mesh_, core) == core)
      paddedBytes_ += tensors_[tensor].span.size();
  if (const int64_t limit = launch_.maxMemory.value_or(defaultMaxMemory()); paddedBytes_ > limit)
    reject(
        Diag::LimitExceeded, {},
        fmt::format("with '{}' the tensors take {} bytes, padding included, which passes the limit of {} for "
                    "one run; --max-memory sets it",
                    param.name, paddedBytes_, limit));
}

Shards::Contents Memories::contentsOf(size_t tensor) const {
  const TensorParam& param = program_.signature.tensors[tensor];
  if (!isInput(param.intent) || tensors_[tensor].span.size() == 0)
    return nullptr;
  if (const auto source = launch_.sources.find(tensor); source != launch_.sources.end())
    return
        [&param, read = source->second->open()](int, const ShardBox& box) { return read(param.dtype, box); };
  if (const Array& given = launch_.tensors[tensor]; !given.bytes.empty())
    return [&given](int, const ShardBox& box) { return regionOf(given, box); };
  return [made = defaultContents(program_.signature, launch_, tensor)](int, const ShardBox& box) {
    return regionOf(made, box);
  };
}

void Memories::materialize(size_t index) {
  if (materialized_[index])
    return;
  materialized_[index] = true;
  checkTensorBytes(program_.signature, mesh_, launch_, materialized_);
  if (program_.target.rules.keepLayout)
    limitPaddedBytes(index);
  const TensorParam& param = program_.signature.tensors[index];
  Tensor& tensor = tensors_[index];
  const auto source = launch_.sources.find(index);
  if (auto* resident =
          source == launch_.sources.end() ? nullptr : dynamic_cast<DeviceTensor*>(source->second.get())) {
    tensor.loan = std::make_unique<Loan>(*resident, program_.signature.kernel, param, program_.target);
    tensor.shards = tensor.loan->shards();
    return;
  }
  tensor.shards =
      std::make_shared<Shards>(param, launch_.tensors[index].shape, program_.target, contentsOf(index));
  if (param.intent != Intent::In)
    tensor.shards->separateReplicas();
}

void Memories::loadSources() {
  // Converting a device tensor cannot be undone, so the others have their chance to be refused first.
  for (const bool resident : {false, true})
    for (const auto& [index, source] : launch_.sources)
      if (source->isResident() == resident)
        materialize(index);
}

View Memories::view(int core, const Operand& operand) {
  const Space space = operand.box.space;
  if (operand.box.empty())
    return {};
  if (space == Space::Dram) {
    materialize(operand.tensor);
    const Tensor& tensor = tensors_[operand.tensor];
    const int64_t origin = tensor.span.begin;
    if (tensor.loan && operand.isWritten)
      for (const Range range : operand.ranges)
        tensor.loan->willWrite(core, {range.begin - origin, range.end - origin});
    return {tensor.shards->bytesOf(core).data(), origin};
  }
  std::unique_ptr<std::byte[]>& bytes = sramOf(core, space).bytes;
  if (!bytes) {
    const int64_t size = capacity_[static_cast<size_t>(space)];
    sramAllocated_ += size;
    if (sramAllocated_ > limits::kTensorBytes)
      trap(Diag::LimitExceeded,
           fmt::format("the cores' SRAM takes more than the limit of {} bytes", limits::kTensorBytes));
    // Left as it comes: the host then backs only the pages in use, and no undefined byte is ever computed
    // with.
    bytes = std::make_unique_for_overwrite<std::byte[]>(size);
  }
  return {bytes.get(), 0};
}

bool Memories::mayBeUndefined(const Operand& operand) const {
  return operand.box.space != Space::Dram ||
         (!operand.box.empty() && program_.signature.tensors[operand.tensor].intent == Intent::Scratch);
}

RangeSet& Memories::definedIn(int core, const Operand& operand) {
  if (operand.box.space != Space::Dram)
    return sramOf(core, operand.box.space).defined;
  Tensor& tensor = tensors_[operand.tensor];
  const auto [entry, isNew] = tensor.defined.try_emplace(core);
  RangeSet& defined = entry->second;
  const int64_t origin = tensor.span.begin;
  // Padding holds zeros.
  if (isNew && mayReachPadding(core, operand))
    tensor.layout.forEachPadding(extentOf(operand.tensor, core), {0, tensor.span.size()}, [&](Range padding) {
      defined.add({origin + padding.begin, origin + padding.end});
    });
  return defined;
}

std::optional<Range> Memories::firstUndefined(int core, const Operand& operand) {
  if (!mayBeUndefined(operand))
    return std::nullopt;
  RangeSet& defined = definedIn(core, operand);
  return defined.firstMissingOf(operand.ranges);
}

UndefinedBytes Memories::undefinedBytes(int core, const Operand& operand) {
  UndefinedBytes undefined;
  if (!firstUndefined(core, operand))
    return undefined;
  RangeSet& defined = definedIn(core, operand);
  int64_t done = 0;
  forEachPiece(operand.box, 0, operand.box.elements, [&](Range piece) {
    Range rest = piece;
    while (const std::optional<Range> missing = defined.firstMissing(rest)) {
      append(undefined, {done + missing->begin - piece.begin, done + missing->end - piece.begin});
      rest.begin = missing->end;
    }
    done += piece.size();
    limitPieces(std::ssize(undefined));
  });
  return undefined;
}

void Memories::define(int core, const Operand& operand, const UndefinedBytes& except) {
  if (!mayBeUndefined(operand))
    return;
  RangeSet& defined = definedIn(core, operand);
  if (defined.firstMissingOf(operand.ranges))
    defined.addAll(operand.ranges);
  const int64_t bits = operand.box.bits();
  Ranges holes;
  for (const Range undefined : except) {
    // It may begin or end inside an element.
    const int64_t first = undefined.begin * kByteBits / bits;
    int64_t done = first * bits / kByteBits;
    forEachPiece(operand.box, first, ceilDiv(undefined.end * kByteBits, bits) - first, [&](Range piece) {
      append(holes, {piece.begin + std::max<int64_t>(undefined.begin - done, 0),
                     std::min(piece.end, piece.begin + undefined.end - done)});
      done += piece.size();
    });
  }
  normalize(holes);
  for (const Range hole : holes)
    defined.remove(hole);
}

int64_t Memories::peak(Space space) const {
  const auto index = static_cast<size_t>(space);
  return program_.code->sramBytes[index].value_or(highest_[index]);
}

std::vector<Array> Memories::takeTensors() {
  // The arrays can then take the place of what is no longer needed.
  for (Sram& sram : srams_)
    sram.bytes.reset();
  std::vector<Array> arrays;
  for (size_t i = 0; i < tensors_.size(); ++i) {
    arrays.push_back({launch_.tensors[i].dtype, launch_.tensors[i].shape, {}});
    if (!isOutput(program_.signature.tensors[i].intent))
      tensors_[i].shards = {};
  }
  for (size_t i = 0; i < tensors_.size(); ++i) {
    const TensorParam& param = program_.signature.tensors[i];
    if (!isOutput(param.intent))
      continue;
    materialize(i);
    if (tensors_[i].loan)
      tensors_[i].loan->checkReplicas();
    else
      arrays[i] = std::exchange(tensors_[i].shards, nullptr)->take();
  }
  for (const Tensor& tensor : tensors_)
    if (tensor.loan)
      tensor.loan->commit();
  return arrays;
}

} // namespace ptoc::sim
