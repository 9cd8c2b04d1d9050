// Any bytes are refused, or are an array that survives being written and read, for every dtype.
#include "ptoc/support/diagnostic.h"
#include "ptoc/support/npy.h"

#include <cstdlib>

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace ptoc;
  for (size_t i = 0; i < kNames<DType>.size(); ++i) {
    std::optional<Array> array;
    try {
      array = parseNpy({reinterpret_cast<const char*>(data), size}, static_cast<DType>(i));
      if (parseNpy(toNpy(*array), array->dtype) != *array)
        std::abort();
    } catch (const Error& error) {
      if (array || error.status != Status::Rejected)
        std::abort();
    }
  }
  return 0;
}
