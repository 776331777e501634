#pragma once

#include "sparsegs/inputs.hpp"

namespace sparsegs {

template <class Real>
struct GaussianKernel {
  /// sums[j] += height * exp(rate * (values[j] - (own + diagonal[j]) / 2)), or at least exp(-40).
  void (*add)(const Real* values, Real own, const Real* diagonal, Real rate, Real height,
              Real* sums, Index count);
};

}  // namespace sparsegs
