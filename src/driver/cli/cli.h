// The `ptoc` command as a function, so that tests can call it in process.
#pragma once

#include <iosfwd>
#include <string>
#include <vector>

namespace ptoc::cli {

struct Streams {
  std::istream& in;
  std::ostream& out;
  std::ostream& err;
  /// Progress and colour are only for a terminal.
  bool errIsTerminal = false;
};

/// Takes the arguments after the program's name, and returns the exit status.
int runCommandLine(std::vector<std::string> arguments, const Streams& streams);

} // namespace ptoc::cli
