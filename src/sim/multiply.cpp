// The tensor core's arithmetic, by Eigen. The build renames Eigen's namespace for each instruction set, so
// that the linker cannot mix up their code.
#include "sim/kernels.h"

#include <Eigen/Core>

namespace ptoc::sim::PTOC_ISA {

void multiply(float* c, const float* a, const float* b, int64_t m, int64_t n, int64_t k) {
  using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  const Eigen::Map<const Matrix> left(a, m, k), right(b, n, k);
  Eigen::Map<Matrix>(c, m, n).noalias() += left * right.transpose();
}

} // namespace ptoc::sim::PTOC_ISA
