#pragma once

#include <cstdint>

#include "sparsegs/inputs.hpp"

namespace sparsegs {

/// Kernels work on whole multiples of this many samples, so every vector is padded to it.
inline constexpr Index kSampleMultiple = 64;
/// Samples a kernel call should cover: five such vectors fit in the first-level cache.
inline constexpr Index kSampleBlock = 1024;

/// Padded floats, or 2-bit codes that `table` turns into centred, scaled and imputed values.
struct Column {
  const void* data;
  float table[4];
  /// The table again as whole steps from its first entry, one byte a code, for RoundedProducts.
  std::uint32_t steps;
  float step_size;
};

/// `count` columns: all[picks[0]], all[picks[1]], ... or, without picks, all[0], all[1], ...
struct Columns {
  const Column* all;
  const std::int32_t* picks;
  Index count;
};

/// Both products cover the samples [begin, end) and k vectors.
struct Products {
  /// outputs[c] += sum_j columns[j] * weights[j * k + c]
  void (*combine)(Columns columns, const float* weights, float* const* outputs, Index k,
                  Index begin, Index end);
  /// sums[j * k + c] += columns[j] . vectors[c]
  void (*cross)(Columns columns, const float* const* vectors, Index k, Index begin, Index end,
                double* sums);
};

/// The same products of 2-bit codes in 16-bit integers, which take half the time. The pointers are
/// null where the instruction set has no such gain.
struct RoundedProducts : Products {};
/// The most samples in one call: the sums of more could overflow.
inline constexpr Index kMaxRoundedSamples = 2 * kSampleBlock;

struct ProductKernels {
  Products dense;
  Products packed;
};

}  // namespace sparsegs
