// Reductions.
#include "sim/reduction.h"

#include <limits>

namespace ptoc::sim {
namespace {

Lane identityOf(VectorOp reducer, DType dtype) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (reducer == VectorOp::Add || (reducer == VectorOp::Max && dtype == DType::Bool))
    return 0;
  return laneOf(dtype, encodeFloat(dtype, reducer == VectorOp::Min ? kInfinity : -kInfinity));
}

} // namespace

void Reduction::start(const Kernels& kernels, const VectorLine& line, const Shape& shape, int64_t results) {
  kernels_ = &kernels;
  line_ = &line;
  floats_ = isFloat(line.dtype);
  const int64_t length = shape.lengths[line.axis];
  identity_ = identityOf(line.reducer, length == 0 ? line.dtype : line.operands[0].dtype());
  inner_ = results == 0 ? 0 : 1;
  for (int axis = line.axis + 1; axis < shape.rank; ++axis)
    inner_ *= shape.lengths[axis];
  groupSize_ = length * inner_;
  position_ = finished_ = 0;
  partials_.assign(std::min(length, kPartials) * inner_, identity_);
  results_.assign(results, identity_);
}

void Reduction::add(const Lane* lanes, int64_t count) {
  while (count > 0) {
    const int64_t taken = std::min(count, groupSize_ - position_);
    kernels_->fold(line_->reducer, floats_, partials_.data(), static_cast<int64_t>(partials_.size()),
                   position_, lanes, taken);
    lanes += taken;
    count -= taken;
    position_ += taken;
    if (position_ == groupSize_)
      closeGroup();
  }
}

void Reduction::closeGroup() {
  const auto size = static_cast<int64_t>(partials_.size());
  kernels_->fold(line_->reducer, floats_, &results_[finished_], inner_, 0, partials_.data(), size);
  kernels_->fill(partials_.data(), size, identity_);
  finished_ += inner_;
  position_ = 0;
}

bool Reduction::finish(View memory, const Box& box) {
  const Part part{memory, box, 0, box.elements};
  scratch_.resize(2 * results_.size());
  Lane *old = scratch_.data(), *combined = old + results_.size();
  if (line_->combine)
    kernels_->load(part, old);
  else
    kernels_->fill(old, part.count, identity_);
  kernels_->apply(line_->reducer, floats_, combined, {old, results_.data()}, part.count);
  kernels_->cast(floats_, box.dtype, results_.data(), combined, part.count);
  kernels_->store(part, results_.data());
  return floats_ && std::any_of(results_.begin(), results_.end(), isNan) &&
         std::none_of(old, combined, isNan);
}

} // namespace ptoc::sim
