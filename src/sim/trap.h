// How the parts of the simulator stop a run. The machine adds the core and the place.
#pragma once

#include "ptoc/support/diagnostic.h"

namespace ptoc::sim {

struct Trap {
  /// Another line that takes part.
  struct Related {
    uint32_t site = 0;
    std::string message;
  };

  enum class Kind : uint8_t { Race, UndefinedRead, OtherFault, Limit };

  std::string message;
  std::vector<Related> related;
  Kind kind = Kind::OtherFault;
};

[[noreturn]] inline void trap(std::string message, std::vector<Trap::Related> related = {}) {
  throw Trap{std::move(message), std::move(related)};
}

/// The program may be right, but it asks for more than the simulator will do.
[[noreturn]] inline void refuse(std::string message) {
  throw Trap{std::move(message), {}, Trap::Kind::Limit};
}

} // namespace ptoc::sim
