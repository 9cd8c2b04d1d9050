// Binds a caller's arrays and arguments to a signature, and shards and joins arrays.
// The interpreter and the simulator both start and end here.
#pragma once

#include "ptoc/support/array.h"
#include "ptoc/support/signature.h"

#include <map>

namespace ptoc {

/// What a caller gives a kernel.
struct Inputs {
  std::map<std::string, Array> arrays;
  /// Scalar arguments and run-time sizes, as typed.
  std::map<std::string, std::string> args;
  /// Fills the input arrays that are not given: normal floats, integers from 1 to 7.
  std::optional<uint64_t> seed;
};

/// Every parameter with its value, in the signature's order.
struct Launch {
  /// Global arrays in the tensors' own dtypes. An `out` tensor is zeros.
  std::vector<Array> tensors;
  /// An `f32` argument holds its bits.
  std::vector<int64_t> scalars;
  std::optional<uint64_t> seed;
};

/// `OnDemand` leaves the tensors that were not given with a shape and no bytes, for a timing-only run.
enum class Fill : uint8_t { Now, OnDemand };

/// Throws `Error` for a missing, unknown or ill-shaped input.
Launch bindInputs(const Signature& signature, Mesh mesh, Inputs inputs, Fill fill = Fill::Now);
/// The contents of a tensor that was not given: zeros or seeded values. Throws `Error` if it has neither.
Array defaultContents(const Signature& signature, const Launch& launch, size_t tensor);
/// The same values on every host. Each `stream` is independent of the others.
Array seededArray(DType dtype, std::vector<int64_t> shape, uint64_t seed, uint64_t stream);
/// Throws `Error` if the tensors that `counted` marks pass `limits::kTensorBytes`.
void checkTensorBytes(const Signature& signature, Mesh mesh, const Launch& launch,
                      const std::vector<bool>& counted);

/// One core's part of a tensor, per axis.
struct ShardBox {
  std::vector<int64_t> origin;
  std::vector<int64_t> extent;
};
ShardBox shardBox(const std::vector<int64_t>& shape, Placement placement, Mesh mesh, int core);
/// The lowest core that holds the same shard as `core`.
int firstReplica(Placement placement, Mesh mesh, int core);

/// One core's shard, dense, shaped by its extents.
Array shardOf(const Array& global, Placement placement, Mesh mesh, int core);
/// Copies a box of `extent` between two arrays of one dtype and rank.
void copyRegion(const Array& from, const std::vector<int64_t>& fromOrigin, Array& to,
                const std::vector<int64_t>& toOrigin, const std::vector<int64_t>& extent);
/// The inverse of `shardOf`, with one shard a core. Throws a fault if replicas differ.
Array joinShards(const TensorParam& tensor, const std::vector<int64_t>& shape, Mesh mesh,
                 const std::vector<Array>& shards);

} // namespace ptoc
