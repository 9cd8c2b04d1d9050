// Each thread takes the next piece when it is free, so a helper that comes late delays nothing.
#include "ptoc/support/workers.h"

#include "ptoc/support/limits.h"

#include <sched.h>

#include <algorithm>
#include <chrono>
#include <utility>

namespace ptoc {
namespace {

/// Waking a thread takes about as long as a piece of a multiply, so one that runs dry stays up a while.
constexpr std::chrono::microseconds kPatience{200};

int usableCores() {
  cpu_set_t cores;
  const bool isKnown = sched_getaffinity(0, sizeof cores, &cores) == 0;
  return isKnown ? CPU_COUNT(&cores) : static_cast<int>(std::thread::hardware_concurrency());
}

} // namespace

Workers::Workers(int threads)
    : threads_(std::clamp(threads > 0 ? threads : usableCores(), 1, limits::kThreads)) {}

Workers::~Workers() {
  {
    const Lock lock(mutex_);
    isClosing_ = true;
    announce();
  }
  for (std::thread& helper : helpers_)
    helper.join();
}

void Workers::forEach(int64_t count, const Work& work) {
  if (count <= 1 || threads_ == 1) {
    for (int64_t piece = 0; piece < count; ++piece)
      work(piece);
    return;
  }
  hire(std::min<int64_t>(count, threads_) - 1);
  Lock lock(mutex_);
  work_ = &work;
  next_ = 0;
  count_ = failedPiece_ = count;
  announce();
  drain(lock);
  while (running_ > 0)
    awaitNews(lock);
  if (failure_)
    std::rethrow_exception(std::exchange(failure_, nullptr));
}

void Workers::hire(int64_t helpers) {
  try {
    while (std::ssize(helpers_) < helpers)
      helpers_.emplace_back([this] { help(); });
  } catch (const std::system_error&) {
    // The host has no more to give, so those that there are do it all.
    threads_ = static_cast<int>(helpers_.size()) + 1;
  }
}

void Workers::help() {
  for (Lock lock(mutex_); !isClosing_;)
    if (next_ < count_)
      drain(lock);
    else
      awaitNews(lock);
}

void Workers::drain(Lock& lock) {
  while (next_ < count_) {
    const int64_t piece = next_++;
    ++running_;
    lock.unlock();
    std::exception_ptr failure;
    try {
      (*work_)(piece);
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    --running_;
    if (failure && piece < failedPiece_) {
      failure_ = failure;
      failedPiece_ = piece;
      next_ = count_;
    }
  }
  if (running_ == 0)
    announce();
}

void Workers::announce() {
  ++news_;
  changed_.notify_all();
}

void Workers::awaitNews(Lock& lock) {
  const auto hasNews = [this, seen = news_.load()] { return news_ != seen; };
  lock.unlock();
  const auto bedtime = std::chrono::steady_clock::now() + kPatience;
  while (!hasNews() && std::chrono::steady_clock::now() < bedtime)
    std::this_thread::yield();
  lock.lock();
  changed_.wait(lock, hasNews);
}

} // namespace ptoc
