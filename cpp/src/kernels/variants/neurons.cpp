#include "kernels/neurons.hpp"

#include "kernels/dispatch.hpp"
#include "kernels/variants/columns.hpp"
#include "kernels/variants/exponential.hpp"
#include "kernels/variants/sources.hpp"

namespace sparsegs {
namespace {

template <class Real>
void tanh_forward(Real* values, Index count) {
  using Vector = typename Exponential<Real>::Vector;
  constexpr Real kLimit = sizeof(Real) == 4 ? 9.1 : 19.1;  // its tanh rounds to 1
  for (Index i = 0; i < count; i += sizeof(Vector) / sizeof(Real)) {
    const auto [power, small] = Exponential<Real>::of_twice(load<Vector>(values + i), kLimit);
    const Vector below = power - 1;
    const Vector above = power + 1;
    store(values + i, (below + small * above) / (above + small * below));
  }
}

double tanh_backward(Columns above, const float* weights, const float* activations, float* deltas,
                     Index begin, Index end) {
  constexpr int kParts = 4;
  Floats total = {};
  for (Index i = begin; i < end; i += Index{kParts} * kLanes) {
    Floats sums[kParts] = {};
    for (Index m = 0; m < above.count; ++m) {
      const DenseSource source(pick(above, m));
      for (int r = 0; r < kParts; ++r) sums[r] += source.read_times(weights[m], i, r);
    }
    for (int r = 0; r < kParts; ++r) {
      const auto activation = load<Floats>(activations + i + Index{r} * kLanes);
      sums[r] *= 1 - activation * activation;
      store(deltas + i + Index{r} * kLanes, sums[r]);
    }
    total += (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }
  return sum(total);
}

void add_terms(const double* sources, const Term* terms, Index count, double* sums, Index samples) {
  constexpr Index kParts = 8;
  constexpr Index kWidth = kLanes / 2;
  for (Index i = 0; i < samples; i += kParts * kWidth) {
    Doubles parts[kParts];
    for (Index r = 0; r < kParts; ++r) parts[r] = load<Doubles>(sums + i + r * kWidth);
    for (Index t = 0; t < count; ++t) {
      const double* source = sources + terms[t].offset + i;
      for (Index r = 0; r < kParts; ++r) {
        parts[r] += terms[t].weight * load<Doubles>(source + r * kWidth);
      }
    }
    for (Index r = 0; r < kParts; ++r) store(sums + i + r * kWidth, parts[r]);
  }
}

}  // namespace

template <>
const NeuronKernels& kernel_table<NeuronKernels, Variant::SPARSEGS_VARIANT>() {
  static constexpr NeuronKernels kTable = {tanh_forward<float>, tanh_forward<double>, tanh_backward,
                                           add_terms};
  return kTable;
}

}  // namespace sparsegs
