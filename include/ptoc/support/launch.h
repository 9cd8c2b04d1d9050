// Binds a caller's arrays and arguments to a signature, and shards and joins arrays.
// The interpreter and the simulator both start and end here.
#pragma once

#include "ptoc/support/array.h"
#include "ptoc/support/signature.h"

#include <functional>
#include <map>
#include <memory>

namespace ptoc {

/// One core's part of a tensor, per axis.
struct ShardBox {
  std::vector<int64_t> origin;
  std::vector<int64_t> extent;

  static ShardBox whole(const std::vector<int64_t>& shape) {
    return {std::vector<int64_t>(shape.size()), shape};
  }
};

/// A tensor's values, kept elsewhere than in an `Array`: see `sourceOf` and `sim::DeviceTensor`. The
/// simulator reads them a shard at a time. Its functions throw `Error`.
class TensorSource {
public:
  /// Gives a box's elements in a dtype.
  using Reader = std::function<Array(DType dtype, const ShardBox& box)>;

  virtual ~TensorSource() = default;

  virtual const std::vector<int64_t>& shape() const = 0;
  /// Refuses to stand for `tensor`, if that can be told without reading any element.
  virtual void checkUse(const Signature& signature, const TensorParam& tensor, Mesh mesh) const = 0;
  virtual Reader open() const = 0;
  /// Whether a run can write it.
  virtual bool isResident() const { return false; }
};

/// What a caller gives a kernel.
struct Inputs {
  std::map<std::string, Array> arrays;
  /// Scalar arguments and run-time sizes, as typed.
  std::map<std::string, std::string> args;
  /// Fills the input arrays that are not given: normal floats, integers from 1 to 7.
  std::optional<uint64_t> seed;
  /// More tensors, beside `arrays`.
  std::map<std::string, std::shared_ptr<TensorSource>> sources = {};
  /// The host memory that the tensors may take; `defaultMaxMemory()` if absent.
  std::optional<int64_t> maxMemory = {};
  /// The host threads that may work on the run; 0 is one for each core. No result depends on it.
  int threads = 0;
};

/// Every parameter with its value, in the signature's order.
struct Launch {
  /// Global arrays in the tensors' own dtypes. An `out` tensor is zeros.
  std::vector<Array> tensors;
  /// An `f32` argument holds its bits.
  std::vector<int64_t> scalars;
  std::optional<uint64_t> seed;
  /// By index, for those of `tensors` that have a source in place of bytes.
  std::map<size_t, std::shared_ptr<TensorSource>> sources = {};
  std::optional<int64_t> maxMemory = {};
  int threads = 0;
};

/// `ByShard` leaves each tensor that was not given as an `Array` with a shape and no bytes, for the simulator
/// to fill. `OnDemand` also lets tensors be missing, for a timing-only run.
enum class Fill : uint8_t { Now, OnDemand, ByShard };

/// Throws `Error` for a missing, unknown or ill-shaped input.
Launch bindInputs(const Signature& signature, Mesh mesh, Inputs inputs, Fill fill = Fill::Now);
/// The contents of a tensor that was not given: zeros or seeded values. Throws `Error` if it has neither.
Array defaultContents(const Signature& signature, const Launch& launch, size_t tensor);
/// The same values on every host. Each `stream` is independent of the others.
Array seededArray(DType dtype, std::vector<int64_t> shape, uint64_t seed, uint64_t stream, int threads = 0);
/// Throws `Error` if the tensors that `counted` marks pass the launch's `maxMemory`.
void checkTensorBytes(const Signature& signature, Mesh mesh, const Launch& launch,
                      const std::vector<bool>& counted);

ShardBox shardBox(const std::vector<int64_t>& shape, Placement placement, Mesh mesh, int core);
/// The lowest core that holds the same shard as `core`.
int firstReplica(Placement placement, Mesh mesh, int core);

Array regionOf(const Array& global, const ShardBox& box);
/// One core's shard, dense, shaped by its extents.
Array shardOf(const Array& global, Placement placement, Mesh mesh, int core);
/// Copies a box of `extent` between two arrays of one dtype and rank.
void copyRegion(const Array& from, const std::vector<int64_t>& fromOrigin, Array& to,
                const std::vector<int64_t>& toOrigin, const std::vector<int64_t>& extent);
/// The inverse of `shardOf`, with one shard a core; a replica may be left empty. Throws a fault if replicas
/// differ.
Array joinShards(const TensorParam& tensor, const std::vector<int64_t>& shape, Mesh mesh,
                 const std::vector<Array>& shards);

} // namespace ptoc
