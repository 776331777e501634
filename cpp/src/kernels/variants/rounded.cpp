#include "kernels/dispatch.hpp"
#include "kernels/products.hpp"
#include "kernels/variants/columns.hpp"

#ifdef __AVX2__
#include "kernels/variants/shorts.hpp"

namespace sparsegs {
namespace {

constexpr Index kRunsPerBlock = kMaxRoundedSamples / kRun;

const std::uint8_t* codes_at(const Column& column, Index sample) {
  return static_cast<const std::uint8_t*>(column.data) + sample / 4;
}

// Rounds to multiples of the returned unit, the largest magnitude becoming the largest integer, and
// adds the integers up. Runs go to every `stride`th place.
float round_runs(const float* values, Index count, Run* runs, Index stride, double& total) {
  Floats largest = {};
  for (Index i = 0; i < count; i += kLanes) {
    const auto size = reinterpret_cast<Floats>(load<Integers>(values + i) & 0x7FFFFFFF);
    largest = size > largest ? size : largest;
  }
  float unit = 1e-30F;
  for (int lane = 0; lane < kLanes; ++lane) unit = largest[lane] > unit ? largest[lane] : unit;
  unit /= 32767;
  Integers sums = {};
  for (Index i = 0; i < count; i += kRun, runs += stride) {
    *runs = round_run(values + i, 1 / unit);
    for (const Shorts part : runs->parts) sums = add_product(sums, part, Shorts{} + 1);
  }
  total = 0;
  for (int lane = 0; lane < kLanes; ++lane) total += sums[lane];
  return unit;
}

template <class, int K>
struct Cross {
  // Partial sums for each vector, to hide the latency of adding to them.
  static constexpr int kChains = (K <= 2 ? 2 : 1) * (kLanes == 16 ? 2 : 1);

  static void run(Index first, Index k, Columns columns, const float* const* vectors, Index begin,
                  Index end, double* sums) {
    Run runs[kRunsPerBlock][K];
    float units[K];
    double totals[K];
    for (int c = 0; c < K; ++c) {
      units[c] = round_runs(vectors[first + c] + begin, end - begin, &runs[0][c], K, totals[c]);
    }
    const Index count = (end - begin) / kRun;
    for (Index j = 0; j < columns.count; ++j) {
      prefetch_codes(columns, j + 4, j + 5, begin, end);
      const Column& column = pick(columns, j);
      const Decoder<false> decoder(column.steps);
      const std::uint8_t* codes = codes_at(column, begin);
      Integers dots[kChains][K] = {};
      const auto add = [&](Index r, int turn) __attribute__((always_inline)) {
        const Run steps = decoder(codes + r * (kRun / 4));
        for (int v = 0; v < kRunParts; ++v) {
          Integers* chain = dots[(turn * kRunParts + v) % kChains];
          for (int c = 0; c < K; ++c) {
            chain[c] = add_product(chain[c], steps.parts[v], runs[r][c].parts[v]);
          }
        }
      };
      for (Index r = 0; r + 1 < count; r += 2) {
        add(r, 0);
        add(r + 1, 1);
      }
      if (count % 2 != 0) add(count - 1, 0);
      for (int c = 0; c < K; ++c) {
        for (int chain = 1; chain < kChains; ++chain) dots[0][c] += dots[chain][c];
        sums[j * k + first + c] +=
            units[c] * (column.table[0] * totals[c] + column.step_size * sum(dots[0][c]));
      }
    }
  }
};

void cross(Columns columns, const float* const* vectors, Index k, Index begin, Index end,
           double* sums) {
  for_vector_groups<Cross, void>(k, columns, vectors, begin, end, sums);
}

// A few columns and their weights, on a scale at which their sum fits in 16 bits.
class Tile {
 public:
  static constexpr Index kColumns = 32;

  Tile(Columns columns, Index first, const float* weights, Index stride)
      : count_(columns.count - first < kColumns ? columns.count - first : kColumns) {
    float slopes[kColumns];
    float range = 1e-30F;
    for (Index j = 0; j < count_; ++j) {
      const Column& column = pick(columns, first + j);
      const float weight = weights[(first + j) * stride];
      slopes[j] = weight * column.step_size;
      range += __builtin_fabsf(slopes[j]);
      offset_ += weight * column.table[0] + 127.5F * slopes[j];
      links_[j] = {codes_at(column, 0), column.steps, 0};
    }
    const float scale = 32700 / range;
    unit_ = 128 / scale;
    for (Index j = 0; j < count_; ++j) {
      const auto weight = static_cast<std::uint16_t>(_mm_cvtss_si32(_mm_set_ss(slopes[j] * scale)));
      links_[j].weight = static_cast<std::int32_t>(weight * 0x10001U);
    }
  }

  template <int kRuns>
  void add_to(float* output, Index sample) const {
    Run sums[kRuns] = {};
    for (Index j = 0; j < count_; ++j) {
      const Decoder<true> decoder(links_[j].steps);
      const auto weight = reinterpret_cast<Shorts>(links_[j].weight + Integers{});
      for (int r = 0; r < kRuns; ++r) {
        const Run values = decoder(links_[j].codes + (sample >> 2) + r * (kRun / 4));
        for (int v = 0; v < kRunParts; ++v) {
          sums[r].parts[v] = add_fraction(sums[r].parts[v], values.parts[v], weight);
        }
      }
    }
    for (int r = 0; r < kRuns; ++r) add_run(sums[r], unit_, offset_, output + sample + r * kRun);
  }

 private:
  struct Link {
    const std::uint8_t* codes;
    std::uint32_t steps;
    std::int32_t weight;  // in both halves
  };

  Index count_;
  float unit_;
  float offset_ = 0;
  Link links_[kColumns];
};

void combine(Columns columns, const float* weights, float* const* outputs, Index k, Index begin,
             Index end) {
  constexpr int kRuns = 8 / kRunParts;
  const Index share = Tile::kColumns * kRuns * kRun / (end - begin) + 1;
  for (Index first = 0; first < columns.count; first += Tile::kColumns) {
    for (Index c = 0; c < k; ++c) {
      const Tile tile(columns, first, weights + c, k);
      Index i = begin;
      for (Index ahead = first + Tile::kColumns; i + kRuns * kRun <= end; i += kRuns * kRun) {
        prefetch_codes(columns, ahead, ahead + share, begin, end);
        ahead += share;
        tile.add_to<kRuns>(outputs[c], i);
      }
      for (; i < end; i += kRun) tile.add_to<1>(outputs[c], i);
    }
  }
}

}  // namespace
}  // namespace sparsegs
#endif

template <>
const sparsegs::RoundedProducts&
sparsegs::kernel_table<sparsegs::RoundedProducts, sparsegs::Variant::SPARSEGS_VARIANT>() {
#ifdef __AVX2__
  static constexpr RoundedProducts kTable = {{combine, cross}};
#else
  static constexpr RoundedProducts kTable = {};
#endif
  return kTable;
}
