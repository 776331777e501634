#include "grm/gaussians.hpp"

#include <Eigen/Core>
#include <cmath>

#include "kernels/dispatch.hpp"
#include "kernels/gaussians.hpp"
#include "matrix/vectors.hpp"

namespace sparsegs::grm {

template <class Real>
void sum_kernels(const Relationships<Real>& relationships, const std::vector<KernelTerm>& terms,
                 bool curved_only, Real* out, const Workers& workers) {
  using Row = Eigen::ArrayX<Real>;
  const Index rows = length(relationships.row_diagonal);
  const Index width = length(relationships.column_diagonal);
  const auto diagonal = Row::Map(relationships.column_diagonal.data(), width);
  // A Gaussian kernel's linear part is height rate a_i a_j G_ij, where a_i = exp(-rate G_ii / 2).
  std::vector<Row> fading;
  Real slope = 0;
  for (const auto& [rate, height] : terms) {
    fading.emplace_back((diagonal * static_cast<Real>(-rate / 2)).exp());
    if (rate == 0 && !curved_only) slope += static_cast<Real>(height);
  }
  const auto add_gaussian = kernels<GaussianKernel<Real>>().add;
  const auto operations = static_cast<double>(16 * rows * width * length(terms));
  workers.run_ranges(rows, 64, operations, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      const auto values = Row::Map(relationships.block + i * width, width);
      const Real own = relationships.row_diagonal[i];
      auto sums = Row::Map(out + i * width, width);
      sums = slope * values;
      for (Index k = 0; k < length(terms); ++k) {
        const auto rate = static_cast<Real>(terms[k].rate);
        const auto height = static_cast<Real>(terms[k].height);
        if (rate == 0) continue;
        add_gaussian(values.data(), own, diagonal.data(), rate, height, sums.data(), width);
        if (curved_only) sums -= height * rate * std::exp(-rate * own / 2) * fading[k] * values;
      }
    }
  });
}

template void sum_kernels(const Relationships<float>&, const std::vector<KernelTerm>&, bool, float*,
                          const Workers&);
template void sum_kernels(const Relationships<double>&, const std::vector<KernelTerm>&, bool,
                          double*, const Workers&);

}  // namespace sparsegs::grm
