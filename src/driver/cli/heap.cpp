// With glibc's defaults, page faults and misses in the TLB take a quarter of a large compilation or run.
#include "driver/cli/heap.h"

#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdlib>

namespace ptoc::cli {

#ifdef __GLIBC__
namespace {

constexpr int kGrowthBytes = 32 << 20;
/// Only the pages that are touched cost memory.
constexpr int kHugeBytes = 512 << 20;
/// A virtual machine can take milliseconds to hand over a huge page, which a small job would not win back.
constexpr int kSmallJobBytes = 16 << 20;

bool isUnlimited(int resource) {
  rlimit limit{};
  return getrlimit(resource, &limit) == 0 && limit.rlim_cur == RLIM_INFINITY;
}

/// Grows the first thread's heap ahead of need, asks for huge pages there, and lets every thread use it.
void reserveHugePages() {
  mallopt(M_ARENA_MAX, 1);
  mallopt(M_TOP_PAD, kHugeBytes);
  auto* const start = static_cast<char*>(sbrk(0)) + kSmallJobBytes;
  // The heap has no room for so large a block yet. `volatile` keeps the compiler from dropping it.
  void* volatile block = std::malloc(kGrowthBytes / 2);
  std::free(block);
  if (char* const end = static_cast<char*>(sbrk(0)); end > start)
    madvise(start, end - start, MADV_HUGEPAGE);
}

} // namespace

void tuneHeap(bool isParallel) {
  // What one pass frees then serves the next, instead of being returned and faulted in again.
  mallopt(M_MMAP_THRESHOLD, kGrowthBytes);
  mallopt(M_TRIM_THRESHOLD, 2 * kHugeBytes);
  if (!isParallel && isUnlimited(RLIMIT_AS) && isUnlimited(RLIMIT_DATA))
    reserveHugePages();
  // Without this, glibc grows the heap of any thread but the first by one system call a page.
  mallopt(M_TOP_PAD, kGrowthBytes);
}
#else
void tuneHeap(bool) {}
#endif

} // namespace ptoc::cli
