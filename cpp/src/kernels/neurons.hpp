#pragma once

#include "kernels/products.hpp"

namespace sparsegs {

/// A weight, and where its source's values begin.
struct Term {
  Index offset;
  double weight;
};

/// Arrays are padded to kSampleMultiple.
struct NeuronKernels {
  /// values = tanh(values), to about two units in the last place.
  void (*tanh)(float* values, Index count);
  void (*precise_tanh)(double* values, Index count);
  /// deltas = (1 - activations^2) * sum_m above[m] * weights[m], for dense columns. Returns the sum
  /// of the deltas, which may replace the activations.
  double (*tanh_backward)(Columns above, const float* weights, const float* activations,
                          float* deltas, Index begin, Index end);
  /// sums[i] += sum_t terms[t].weight * sources[terms[t].offset + i]
  void (*add_terms)(const double* sources, const Term* terms, Index count, double* sums,
                    Index samples);
};

}  // namespace sparsegs
