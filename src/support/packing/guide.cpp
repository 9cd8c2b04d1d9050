// Orders sections and buffers. The weights were tuned on perturbed copies of hard public problems.
#include "support/packing/guide.h"

#include <cmath>

namespace ptoc::packing {
namespace {

constexpr double kHeatDecay = 0.7;
constexpr double kBlameDecay = 0.8;
constexpr double kBlame = 4;
constexpr double kNoise = 0.5;
/// For each end of a buffer that meets a wall, and again for each wall that its top is level with.
constexpr double kFlushBonus = 3;
constexpr double kLevelBonus = 6;
constexpr double kProvenBonus = 1e4;
/// A section that may stay empty is less likely to fail.
constexpr double kClosablePenalty = 4;

/// Linear between powers of two. Unlike `std::log2` it has the same bits with every C library.
double roughLog2(int64_t value) {
  int exponent = 0;
  const double mantissa = std::frexp(static_cast<double>(value), &exponent);
  return exponent + 2 * mantissa;
}

double unitInterval(uint64_t bits) {
  return static_cast<double>(bits >> 11) * 0x1p-53;
}

} // namespace

Guide::Guide(const Problem& problem, const Skyline& skyline, int64_t capacity)
    : buffers_(problem.buffers), skyline_(skyline), capacity_(static_cast<double>(capacity)),
      heat_(problem.sections, 1) {
  for (const Buffer& buffer : buffers_) {
    int64_t slack = capacity;
    for (int section = buffer.span.begin; section < buffer.span.end; ++section)
      slack = std::min(slack, skyline.slack(section));
    traits_.push_back({roughLog2(buffer.span.width()), roughLog2(buffer.size), 1 - slack / capacity_});
  }
}

double Guide::urgency(int section, int choices, bool canClose) const {
  if (choices == 1)
    return HUGE_VAL;
  if (style_.lowestFirst)
    return -1000.0 * floorOf(skyline_.level(section)) - choices - 500.0 * skyline_.slack(section) / capacity_;
  return heat_[section] / ((canClose ? kClosablePenalty : 1) * choices * choices);
}

double Guide::appeal(int buffer, const Valley& valley) const {
  const Traits& traits = traits_[buffer];
  const Span span = buffers_[buffer].span;
  const int64_t floor = floorOf(valley.level);
  const auto fitTo = [&](int wall) {
    return kFlushBonus + (skyline_.level(wall) == openAt(floor + buffers_[buffer].size) ? kLevelBonus : 0);
  };
  return traits.logWidth + style_.sizeWeight * traits.logSize + style_.loadWeight * traits.peakLoad +
         traits.blame + kNoise * unitInterval(mix(style_.seed + buffer)) +
         (span.begin == valley.span.begin ? fitTo(valley.walled.begin) : 0) +
         (span.end == valley.span.end ? fitTo(valley.walled.end - 1) : 0) +
         (traits.provenOffset == floor ? kProvenBonus : 0);
}

void Guide::noteConflict(Span conflict) {
  constexpr double kRescaleAt = 1e200;
  lastConflict_ = conflict;
  for (int section = conflict.begin; section < conflict.end; ++section)
    heat_[section] += heatPerConflict_ / conflict.width();
  heatPerConflict_ /= kHeatDecay;
  if (heatPerConflict_ < kRescaleAt)
    return;
  for (double& heat : heat_)
    heat = (heat + 1) / kRescaleAt;
  heatPerConflict_ /= kRescaleAt;
}

void Guide::remember(int buffer) {
  const Span span = buffers_[buffer].span;
  bool finished = true;
  for (int section = span.begin; section < span.end && finished; ++section)
    finished = skyline_.isFinished(section);
  traits_[buffer].provenOffset = finished ? skyline_.offsets()[buffer] : -1;
}

void Guide::restyle(Span region) {
  const uint64_t seed = mix(style_.seed + 1);
  const bool forget = mix(seed) % 5 == 0;
  for (int buffer = skyline_.firstFrom(region.begin); buffer < skyline_.firstFrom(region.end); ++buffer) {
    traits_[buffer].blame *= kBlameDecay;
    if (forget || skyline_.isPlaced(buffer))
      remember(buffer);
  }
  const auto hottest =
      std::max_element(heat_.begin() + lastConflict_.begin, heat_.begin() + lastConflict_.end);
  for (const int buffer : skyline_.liveIn(static_cast<int>(hottest - heat_.begin())))
    traits_[buffer].blame += skyline_.isPlaced(buffer) ? 0 : kBlame;

  constexpr std::array kSizeWeights{0.01, 0.4, 1.0};
  style_ = {.lowestFirst = seed % 5 == 0,
            .sizeWeight = kSizeWeights[seed / 5 % kSizeWeights.size()],
            .loadWeight = seed / 15 % 3 == 0 ? 1000.0 : 0.0,
            .seed = seed};
}

} // namespace ptoc::packing
