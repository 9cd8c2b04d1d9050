// Connects the command to the process.
#include "driver/cli/cli.h"
#include "driver/cli/heap.h"

#include <unistd.h>

#include <csignal>
#include <iostream>

int main(int argc, char** argv) {
  // A write past the limit on file size then fails as it would on a full disk, and is cleaned up.
  std::signal(SIGXFSZ, SIG_IGN);
  ptoc::cli::tuneHeap(argc > 1 && std::string_view(argv[1]) == "tune");
  std::ios::sync_with_stdio(false);
  return ptoc::cli::runCommandLine({argv + 1, argv + argc},
                                   {std::cin, std::cout, std::cerr, isatty(STDERR_FILENO) == 1});
}
