#include "kernels/products.hpp"

#include <type_traits>

#include "kernels/dispatch.hpp"
#include "kernels/variants/columns.hpp"
#include "kernels/variants/sources.hpp"

namespace sparsegs {
namespace {

template <class Source, int K>
struct Combine {
  static constexpr int kWide = kLanes == 16 ? 4 : 8;
  static constexpr int kParts = K == 1 ? kWide : (K == 2 || kLanes == 16 ? 4 : 2);

  static void run(Index first, Index k, Columns tile, Columns next, const float* weights,
                  float* const* outputs, Index begin, Index end) {
    // The next tile is fetched a little at each step: a burst would fill the miss buffers and
    // stall.
    constexpr Index kStep = Index{kParts} * kLanes;
    const Index share = first == 0 ? (next.count * kStep + end - begin - 1) / (end - begin) : 0;
    for (Index i = begin, fetched = 0; i < end; i += kStep, fetched += share) {
      if constexpr (std::is_same_v<Source, PackedSource>) {
        prefetch_codes(next, fetched, fetched + share, begin, end);
      }
      Floats sums[K][kParts];
      for (int c = 0; c < K; ++c) {
        for (int r = 0; r < kParts; ++r) {
          sums[c][r] = load<Floats>(outputs[first + c] + i + Index{r} * kLanes);
        }
      }
      for (Index j = 0; j < tile.count; ++j) {
        const Source source(tile.all[j]);
        const float* weight = weights + j * k + first;
        for (int c = 0; c < K; ++c) {
          for (int r = 0; r < kParts; ++r) {
            sums[c][r] += K == 1 ? source.read_times(*weight, i, r) : weight[c] * source.read(i, r);
          }
        }
      }
      for (int c = 0; c < K; ++c) {
        for (int r = 0; r < kParts; ++r) {
          store(outputs[first + c] + i + Index{r} * kLanes, sums[c][r]);
        }
      }
    }
  }
};

template <class Source>
void combine(Columns columns, const float* weights, float* const* outputs, Index k, Index begin,
             Index end) {
  constexpr Index kColumnTile = Source::kStreams;
  Column tiles[2][kColumnTile];
  const auto gather = [&](Index first) {
    Column* tile = tiles[first / kColumnTile % 2];
    Index count = 0;
    for (; count < kColumnTile && first + count < columns.count; ++count) {
      tile[count] = pick(columns, first + count);
    }
    return Columns{tile, nullptr, count};
  };
  Columns tile = gather(0);
  for (Index first = 0; tile.count > 0; first += kColumnTile) {
    const Columns next = gather(first + kColumnTile);
    for_vector_groups<Combine, Source>(k, tile, next, weights + first * k, outputs, begin, end);
    tile = next;
  }
}

template <class Source, int K>
struct Cross {
  static constexpr int kWidth = K == 1 ? 6 : (K == 2 ? 3 : 2) * (kLanes == 16 ? 2 : 1);

  static void run(Index first, Index k, Columns columns, const float* const* vectors, Index begin,
                  Index end, double* sums) {
    for (Index j = 0; j < columns.count; j += kWidth) {
      // A short last tile repeats its last column, so each sum is made in one way only.
      const Index count = columns.count - j < kWidth ? columns.count - j : kWidth;
      Source sources[kWidth];
      for (int m = 0; m < kWidth; ++m) {
        sources[m] = Source(pick(columns, j + (m < count ? m : count - 1)));
      }
      Source ahead[kWidth];
      for (int m = 0; m < kWidth; ++m) {
        const Index later = j + 2L * kWidth + m;
        ahead[m] = Source(pick(columns, later < columns.count ? later : j));
      }
      Floats dots[kWidth][K] = {};
      for (Index line = begin; line < end; line += kSamplesPerLine) {
        for (int m = 0; m < kWidth; ++m) ahead[m].prefetch(line);
        const Index last = end - line < kSamplesPerLine ? end : line + kSamplesPerLine;
#pragma GCC unroll 2
        for (Index i = line; i < last; i += kLanes) {
          Floats values[kWidth];
          for (int m = 0; m < kWidth; ++m) values[m] = sources[m].read(i, 0);
          for (int c = 0; c < K; ++c) {
            const Floats vector = in_register(vectors[first + c] + i);
            for (int m = 0; m < kWidth; ++m) dots[m][c] += values[m] * vector;
          }
        }
      }
      for (int m = 0; m < kWidth; ++m) ahead[m].prefetch(end - 1);
#pragma GCC unroll 8
      for (int m = 0; m < kWidth; ++m) {
        if (m >= count) break;
#pragma GCC unroll 6
        for (int c = 0; c < K; ++c) sums[(j + m) * k + first + c] += sum(dots[m][c]);
      }
    }
  }
};

template <class Source>
void cross(Columns columns, const float* const* vectors, Index k, Index begin, Index end,
           double* sums) {
  for_vector_groups<Cross, Source>(k, columns, vectors, begin, end, sums);
}

}  // namespace

template <>
const ProductKernels& kernel_table<ProductKernels, Variant::SPARSEGS_VARIANT>() {
  static constexpr ProductKernels kTable = {{combine<DenseSource>, cross<DenseSource>},
                                            {combine<PackedSource>, cross<PackedSource>}};
  return kTable;
}

}  // namespace sparsegs
