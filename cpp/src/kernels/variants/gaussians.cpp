#include "kernels/gaussians.hpp"

#include "kernels/dispatch.hpp"
#include "kernels/variants/exponential.hpp"

namespace sparsegs {
namespace {

template <class Real>
void add(const Real* values, Real own, const Real* diagonal, Real rate, Real height, Real* sums,
         Index count) {
  using Vector = typename Exponential<Real>::Vector;
  constexpr Index kWidth = sizeof(Vector) / sizeof(Real);
  const auto add_part = [=](Index first, Index size) {
    const auto read = [=](const Real* source) {
      Vector part = {};
      std::memcpy(&part, source + first, size * sizeof(Real));
      return part;
    };
    const Vector distance = (own + read(diagonal)) / 2 - read(values);
    const auto [power, small] = Exponential<Real>::of_twice(distance * (-rate / 2), 20);
    const Vector total = read(sums) + height * power * (1 + small) / (1 - small);
    std::memcpy(sums + first, &total, size * sizeof(Real));
  };
  const Index whole = count / kWidth * kWidth;
  for (Index j = 0; j < whole; j += kWidth) add_part(j, kWidth);
  if (whole < count) add_part(whole, count - whole);
}

}  // namespace

template <>
const GaussianKernel<float>& kernel_table<GaussianKernel<float>, Variant::SPARSEGS_VARIANT>() {
  static constexpr GaussianKernel<float> kTable = {add<float>};
  return kTable;
}

template <>
const GaussianKernel<double>& kernel_table<GaussianKernel<double>, Variant::SPARSEGS_VARIANT>() {
  static constexpr GaussianKernel<double> kTable = {add<double>};
  return kTable;
}

}  // namespace sparsegs
