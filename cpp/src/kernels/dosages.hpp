#pragma once

#include "sparsegs/inputs.hpp"

// Relationships between samples in any storage come from multiply-adds on packed strips of scores.
namespace sparsegs::grm {

/// `tally` takes counts in multiples of this.
inline constexpr Index kTallyStep = 32;

/// Over the counts that are not missing, and 0.
struct Extremes {
  double lowest;
  double highest;
  /// The largest squared distance of count * steps from a whole number.
  double off_grid;
};

/// What turns a marker's raw scores into its share of the product.
struct Marker {
  double expected;
  double center;
  double weight;
};

/// A strip of samples at a chunk of markers.
struct Source {
  const void* context;
  /// Writes the raw scores of as many samples as the strip's side has, NaN if missing.
  Marker (*read)(const void* context, Index marker, double* raw);
  Index markers;
  /// For decimal scores: this many times a raw score is whole, and from -1,000 to 1,000.
  double steps;
};

/// One side of a product. A packed strip takes `bytes`, and is aligned to 64 of them.
struct Side {
  Index samples;
  Index bytes;
  void (*pack)(Source source, void* out);
};

template <class Real>
struct Multiplier {
  /// The most markers in a strip.
  Index markers;
  Side rows;
  Side columns;
  /// Writes the rows.samples x columns.samples products of two packed strips.
  void (*multiply)(const void* rows, const void* columns, Real* sums);
};

template <class Real>
struct Multipliers {
  Multiplier<Real> any;
  /// For decimal scores and equal weights. It is `any` on CPUs other than x86.
  Multiplier<Real> decimal;
};

struct DenseKernels {
  /// Adds counts[i] to sums[i % lanes] and 1 to calls[i % lanes], unless it is NaN. `lanes` is a
  /// power of two, and at least kTallyStep.
  void (*tally)(const double* counts, Index size, double steps, Index lanes, double* sums,
                double* calls, Extremes* extremes);
  Multipliers<float> floats;
  Multipliers<double> doubles;
};

}  // namespace sparsegs::grm
