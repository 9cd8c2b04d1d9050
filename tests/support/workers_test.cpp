// Sharing work among threads.
#include "ptoc/support/launch.h"
#include "ptoc/support/workers.h"

#include <doctest/doctest.h>

#include <latch>
#include <ostream>
#include <stdexcept>

using namespace ptoc;

TEST_CASE("each piece of each job is done once, on any number of threads") {
  for (const int threads : {1, 2, 7}) {
    Workers workers(threads);
    for (const int count : {0, 1, 2, 500, 3}) {
      std::vector<int> times(count);
      workers.forEach(count, [&](int64_t piece) { ++times[piece]; });
      CHECK(times == std::vector<int>(count, 1));
    }
  }
}

TEST_CASE("pieces run at once, and the first one's exception is the job's") {
  Workers workers(3);
  std::latch together(3);
  const auto fail = [&](int64_t piece) {
    together.arrive_and_wait();
    if (piece > 0)
      throw std::runtime_error(std::to_string(piece));
  };
  CHECK_THROWS_WITH(workers.forEach(3, fail), "1");
  std::atomic<int> done = 0;
  workers.forEach(5, [&](int64_t) { ++done; });
  CHECK(done == 5);
}

TEST_CASE("a seeded array is one sequence, however many threads make it") {
  constexpr int64_t kLong = 300'000;
  for (const DType dtype : {DType::F32, DType::Bf16, DType::I8})
    CHECK(seededArray(dtype, {kLong}, 3, 1, 1) == seededArray(dtype, {kLong}, 3, 1, 4));
  // As version 1 gave them.
  const Array array = seededArray(DType::F32, {kLong}, 3, 0);
  CHECK(array.get(1) == -0x1.552a4p-1);
  CHECK(array.get(kLong - 1) == -0x1.74d82ap-1);
}
