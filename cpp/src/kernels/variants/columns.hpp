#pragma once

#include "kernels/products.hpp"

// How the product kernels walk over columns and vectors.
namespace sparsegs {
namespace {  // NOLINT(misc-anonymous-namespace-in-header): one copy for each variant

// Ten accumulators keep two four-cycle multiply-add units busy, and leave a machine of sixteen
// registers enough to decode with.
constexpr int kMaxVectors = 5;
constexpr Index kSamplesPerLine = 256;

inline const Column& pick(Columns columns, Index j) {
  return columns.all[columns.picks != nullptr ? columns.picks[j] : j];
}

// Cuts k vectors into equal groups of at most kMaxVectors and calls Job<size>::run on each.
template <template <class, int> class Job, class Source, class... Arguments>
void for_vector_groups(Index k, Arguments... arguments) {
  for (Index first = 0, left = (k + kMaxVectors - 1) / kMaxVectors; left > 0; --left) {
    constexpr void (*kRun[])(Index, Index, Arguments...) = {
        Job<Source, 1>::run, Job<Source, 2>::run, Job<Source, 3>::run, Job<Source, 4>::run,
        Job<Source, 5>::run};
    const Index size = (k - first) / left;
    kRun[size - 1](first, k, arguments...);
    first += size;
  }
}

// Markers lie far apart, too many streams for the hardware's prefetcher.
[[gnu::always_inline]] inline void prefetch_codes(Columns columns, Index first, Index last,
                                                  Index begin, Index end) {
  for (Index j = first; j < last && j < columns.count; ++j) {
    const auto* codes = static_cast<const std::uint8_t*>(pick(columns, j).data);
    for (Index i = begin; i < end; i += kSamplesPerLine) __builtin_prefetch(codes + (i >> 2));
    __builtin_prefetch(codes + ((end - 1) >> 2));
  }
}

}  // namespace
}  // namespace sparsegs
