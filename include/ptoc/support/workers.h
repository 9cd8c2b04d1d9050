// Shares work among the host's cores.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace ptoc {

/// The thread that owns it, and helpers. Those start with the first job that has use for them, and end with
/// the object, so that none is left over when a caller of the API forks.
class Workers {
public:
  using Work = std::function<void(int64_t piece)>;

  /// `threads` counts the owner. 0 means one for each core that this process may use.
  explicit Workers(int threads = 0);
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers();

  int threads() const { return threads_; }
  /// Calls `work` once for each piece below `count`. If pieces throw, later ones may be skipped, and the
  /// first one's exception is thrown. Only the owner heeds `pollCancellation`.
  void forEach(int64_t count, const Work& work);

private:
  using Lock = std::unique_lock<std::mutex>;

  void hire(int64_t helpers);
  void help();
  void drain(Lock& lock);
  void announce();
  void awaitNews(Lock& lock);

  int threads_;
  std::vector<std::thread> helpers_;

  std::mutex mutex_;
  std::condition_variable changed_;
  /// Counts the changes, so that a thread can watch for one without the lock.
  std::atomic<uint64_t> news_ = 0;
  const Work* work_ = nullptr;
  int64_t next_ = 0, count_ = 0, running_ = 0;
  int64_t failedPiece_ = 0;
  std::exception_ptr failure_;
  bool isClosing_ = false;
};

} // namespace ptoc
