// Tunes the allocator for a process that runs one command and ends. The library never does.
#pragma once

namespace ptoc::cli {

/// Call it before any thread starts. `isParallel` says that several threads will allocate all the time.
void tuneHeap(bool isParallel);

} // namespace ptoc::cli
