#pragma once

#include "kernels/products.hpp"

namespace sparsegs {

/// The weighted residuals of a chain. A sweep multiplies them with each marker in turn, and changes
/// them for the few markers whose effect changes.
struct SweepVector {
  float* values;
  /// Padded with zeros. The first `unweighted` are 1, and are not read.
  const float* weights;
  Index unweighted;
  /// Like `unweighted`, a multiple of kSampleMultiple.
  Index samples;
  /// Null, or room for the values as 16-bit multiples of `unit`. They are rounded anew after each
  /// change, so their errors do not add up.
  void* rounded = nullptr;
  float unit = 0;
  /// The sum of those multiples.
  float total = 0;
};

/// The parts of a mixture at each marker. All vectors are padded to a further kSampleMultiple.
struct PartVectors {
  static constexpr int kParts = 4;
  static constexpr int kFirstSizeable = 2;

  /// A part's chance is in proportion to share * root * exp(factor * half_precision * score^2),
  /// and for a sizeable part to the odds as well.
  float shares[kParts];
  float half_precision;
  const float* const* roots;
  const float* const* factors;
  const float* scores;
  const float* sizeable_odds;
  float* const* chances;
};

struct SweepKernels {
  /// The product of a column with the values. The upcoming column is fetched meanwhile.
  using Dot = float (*)(const Column& column, const Column& upcoming, const SweepVector& vector);
  /// values -= change * weights * column
  using Subtract = void (*)(const Column& column, float change, SweepVector& vector);

  Dot dot_dense;
  Dot dot_packed;
  Subtract subtract_dense;
  Subtract subtract_packed;
  /// Writes the chances of the markers [begin, end), and of a few after them. A marker's add up
  /// to 1.
  void (*weigh_parts)(const PartVectors& parts, Index begin, Index end);
  /// With the rounded values. It is null where RoundedProducts are.
  Dot dot_rounded = nullptr;
};

}  // namespace sparsegs
