// Each reason says who waits for what, and then what would shorten or remove the wait.
#include "passes/sync/reasons.h"

#include "passes/places.h"

#include <fmt/format.h>

namespace ptoc::passes {

using namespace ir;

namespace {

/// Three times as fast as `fmt::format`, and a large kernel has tens of thousands of waits.
template <class... Parts>
std::string join(const Parts&... parts) {
  std::string text;
  text.reserve((std::string_view(parts).size() + ...));
  (text.append(parts), ...);
  return text;
}

class Reason {
public:
  Reason(const Module& module, OpKind kind, const Waits::Cause& cause, SourceLoc loc, WaitPlace place)
      : module_(module), cause_(cause), loc_(loc), place_(place), isBarrier_(kind == OpKind::Barrier) {}

  std::string text() const {
    const bool isVendors = module_.settings.vendorSync;
    if (!cause_.earlier)
      return isVendors && place_ != WaitPlace::Asked ? "the vendor's rules ask for it"
                                                     : "the source asks for it";
    if (cause_.isForBarrier)
      return name(cause_.earlier) + " must finish, since no multicast may be pending at a barrier";
    if (cause_.later)
      return conflict();
    const bool isScheduled = place_ != WaitPlace::Asked && !isVendors && module_.settings.optLevel > 0;
    return isBarrier_ && isScheduled ? earlyBarrier() : earlyWait();
  }

private:
  /// A reason is always shown with the place of its wait, so it leaves out the file and the calls of that.
  std::string name(OpId id) const {
    const Op& op = module_[id];
    return join("the ", info(module_.writtenKind(op)).name, " at ", lineBeside(module_, op.loc, loc_));
  }

  std::string name(BufferId buffer) const {
    return buffer ? "%" + std::string(module_[buffer].name) : "several tiles";
  }

  /// The copies of one tile in unrolled trips are one tile to the author.
  bool areCopies(BufferId a, BufferId b) const {
    return b && name(a) == name(b) && module_[a].loc == module_[b].loc;
  }

  std::string_view doing() const { return cause_.earlierWrites ? "writing" : "reading"; }

  /// One that stands ahead of the multicast, or the use, that needs it.
  std::string earlyBarrier() const {
    const std::string op = name(cause_.earlier), tile = name(cause_.earlierBuffer);
    const std::string need =
        module_[cause_.earlier].kind == OpKind::Mcast && cause_.earlierWrites
            ? fmt::format("the receivers must learn that {} has delivered {}", op, tile)
            : fmt::format("other cores must learn that {} is done with {} before they send to its bytes", op,
                          tile);
    return need + "; larger blocks need fewer barriers";
  }

  /// One that no access needs just here.
  std::string earlyWait() const {
    const std::string_view why =
        place_ == WaitPlace::End      ? "before the kernel ends"
        : place_ == WaitPlace::Asked  ? "here, as the source asks"
        : module_.settings.vendorSync ? "here, by the vendor's rules"
        : module_.settings.optLevel == 0
            ? "at once, since -O0 overlaps nothing"
            : "before its unit gets more work, as a wait covers all of a unit's commands; "
              "starting it earlier would hide the wait";
    return fmt::format("{} must finish {} {} {}", name(cause_.earlier), doing(), name(cause_.earlierBuffer),
                       why);
  }

  std::string conflict() const {
    const Op &first = module_[cause_.earlier], &second = module_[cause_.later];
    // Both come from one statement: from two of its steps, or from two trips.
    const bool isSame = first.loc == second.loc;
    const std::string earlier = !isSame                       ? name(cause_.earlier)
                                : first.kind == OpKind::Mma   ? "its last multiply"
                                : first.kind == OpKind::Mcast ? "its earlier multicast"
                                : first.kind == OpKind::Copy  ? "its earlier transfer"
                                                              : "its earlier step";
    const std::string later = name(cause_.later), tile = name(cause_.laterBuffer);
    const std::string_view elsewhere = isBarrier_ ? " on other cores" : "";
    // Such a wait never stalls, so there is nothing to gain.
    const bool isFree = !isBarrier_ && isVectorOp(first.kind);
    const auto advise = [&](std::string_view advice) { return isFree ? "" : join("; ", advice); };

    if (cause_.earlierBuffer && cause_.earlierBuffer != cause_.laterBuffer &&
        !areCopies(cause_.earlierBuffer, cause_.laterBuffer))
      return fmt::format("{} uses {} in the bytes of {}, which {} must finish {}{}{}", later, tile,
                         name(cause_.earlierBuffer), earlier, doing(), elsewhere,
                         advise("with smaller tiles they need not share"));
    if (first.kind == OpKind::Mma && second.kind == OpKind::Mma && cause_.earlierWrites)
      return fmt::format("{} accumulates in {}, so {} must end first; the tensor core works meanwhile, and a "
                         "longer K block needs fewer such waits",
                         later, tile, earlier);
    if (cause_.earlierWrites && !cause_.laterWrites)
      return join(later, " needs ", tile, " from ", earlier, elsewhere,
                  advise(isBarrier_ ? "larger blocks need fewer barriers"
                         : isSame   ? "larger blocks need fewer such waits"
                                    : "other work between them would hide the wait"));
    return fmt::format("{} writes {}, which {} must finish {}{}{}", later, tile, earlier, doing(), elsewhere,
                       cause_.earlierWrites || module_[cause_.laterBuffer].isTensor()
                           ? ""
                           : advise("a second tile or slot would let them overlap"));
  }

  const Module& module_;
  const Waits::Cause& cause_;
  SourceLoc loc_;
  WaitPlace place_;
  bool isBarrier_;
};

} // namespace

std::string explainWait(const Module& module, OpKind kind, const Waits::Cause& cause, SourceLoc loc,
                        WaitPlace place) {
  return Reason(module, kind, cause, loc, place).text();
}

} // namespace ptoc::passes
