// Connects the command to the process.
#include "driver/cli/cli.h"

#include <malloc.h>
#include <unistd.h>

#include <csignal>
#include <iostream>

int main(int argc, char** argv) {
  // A write past the limit on file size then fails as it would on a full disk, and is cleaned up.
  std::signal(SIGXFSZ, SIG_IGN);
#ifdef M_TOP_PAD
  // Without this, glibc grows the heap of any thread but the first by one system call a page.
  mallopt(M_TOP_PAD, 32 << 20);
  // What one pass frees then serves the next, instead of being returned and faulted in again.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 256 << 20);
#endif
  std::ios::sync_with_stdio(false);
  return ptoc::cli::runCommandLine({argv + 1, argv + argc},
                                   {std::cin, std::cout, std::cerr, isatty(STDERR_FILENO) == 1});
}
