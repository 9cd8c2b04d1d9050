// The matrix product, alone in its file because Eigen is slow to compile.
#include "interp/arithmetic.h"

#include <Eigen/Core>
#include <cstring>

namespace ptoc::interp {
namespace {

/// Eigen is column-major, so this is the transpose of the row-major `value`.
Eigen::MatrixXf transposeOf(const Value& value) {
  Eigen::MatrixXf matrix(value.shape[1], value.shape[0]);
  std::memcpy(matrix.data(), value.cells.data(), value.cells.size() * sizeof(Cell));
  return matrix;
}

} // namespace

void multiplyAdd(const Value& left, const Value& right, bool transposeRight, Value& sum) {
  if (left.cells.empty() || right.cells.empty())
    return;
  Eigen::MatrixXf result = transposeOf(sum);
  result.noalias() += transposeOf(transposeRight ? transpose(right) : right) * transposeOf(left);
  std::memcpy(sum.cells.data(), result.data(), sum.cells.size() * sizeof(Cell));
}

} // namespace ptoc::interp
