#include "kernels/sweeps.hpp"

#include "kernels/dispatch.hpp"
#include "kernels/variants/exponential.hpp"
#include "kernels/variants/sources.hpp"

#ifdef __AVX2__
#include "kernels/variants/shorts.hpp"
#endif

namespace sparsegs {
namespace {

// Independent sums, enough to hide the latency of a multiply-add.
constexpr int kSums = 8;
constexpr int kParts = kSampleMultiple / kLanes;

template <class Source>
float dot(const Column& column, const Column& upcoming, const SweepVector& vector) {
  const Source source(column);
  const Source ahead(upcoming);
  Floats sums[kSums] = {};
  const auto add = [&](Index sample, int first_sum) {
#pragma GCC unroll 16
    for (int part = 0; part < kParts; ++part) {
      sums[(first_sum + part) % kSums] +=
          source.read(sample, part) * load<Floats>(vector.values + sample + Index{kLanes} * part);
    }
  };
  Index sample = 0;
  for (; sample + 2 * kSampleMultiple <= vector.samples; sample += 2 * kSampleMultiple) {
    ahead.prefetch(sample);
    add(sample, 0);
    add(sample + kSampleMultiple, kParts);
  }
  if (sample < vector.samples) add(sample, 0);
  return sum(((sums[0] + sums[1]) + (sums[2] + sums[3])) +
             ((sums[4] + sums[5]) + (sums[6] + sums[7])));
}

// Calls `after` with the start of each run of samples that it has changed.
template <class Source, class After>
void subtract_runs(const Column& column, float change, const SweepVector& vector,
                   const After& after) {
  const Source source(column);
  float* const values = vector.values;
  const float* const weights = vector.weights;
  const auto pass = [&](Index begin, Index end, const auto& weigh) {
    for (Index sample = begin; sample < end; sample += kSampleMultiple) {
#pragma GCC unroll 16
      for (int part = 0; part < kParts; ++part) {
        const Index i = sample + Index{kLanes} * part;
        store(values + i,
              load<Floats>(values + i) - weigh(i, source.read_times(change, sample, part)));
      }
      after(sample);
    }
  };
  pass(0, vector.unweighted, [](Index, Floats step) { return step; });
  pass(vector.unweighted, vector.samples,
       [&](Index i, Floats step) { return load<Floats>(weights + i) * step; });
}

template <class Source>
void subtract(const Column& column, float change, SweepVector& vector) {
#ifdef __AVX2__
  if (auto* const runs = static_cast<Run*>(vector.rounded); runs != nullptr) {
    const float* const values = vector.values;
    const float scale = 1 / vector.unit;
    Floats total = {};
    subtract_runs<Source>(column, change, vector, [&](Index sample) {
      const Run run = runs[sample / kRun] = round_run(values + sample, scale);
      Integers sums = {};
      for (const Shorts part : run.parts) sums = add_product(sums, part, Shorts{} + 1);
      total += __builtin_convertvector(sums, Floats);
    });
    vector.total = sum(total);
    return;
  }
#endif
  subtract_runs<Source>(column, change, vector, [](Index) {});
}

void weigh_parts(const PartVectors& parts, Index begin, Index end) {
  constexpr int kCount = PartVectors::kParts;
  for (Index j = begin; j < end; j += kLanes) {
    const auto scores = load<Floats>(parts.scores + j);
    Floats exponents[kCount];
    Floats largest = {};
    for (int k = 0; k < kCount; ++k) {
      exponents[k] = load<Floats>(parts.factors[k] + j) * (parts.half_precision * scores * scores);
      largest = exponents[k] > largest ? exponents[k] : largest;
    }
    Floats chances[kCount];
    Floats total = {};
    for (int k = 0; k < kCount; ++k) {
      // The limit keeps the chances clear of subnormal numbers, which are slow.
      const auto [power, small] = Exponential<float>::of_twice((exponents[k] - largest) / 2, 20);
      chances[k] =
          parts.shares[k] * load<Floats>(parts.roots[k] + j) * power * (1 + small) / (1 - small);
      if (k >= PartVectors::kFirstSizeable) chances[k] *= load<Floats>(parts.sizeable_odds + j);
      total += chances[k];
    }
    const Floats scale = 1 / total;
    for (int k = 0; k < kCount; ++k) store(parts.chances[k] + j, chances[k] * scale);
  }
}

#ifdef __AVX2__
float dot_rounded(const Column& column, const Column& upcoming, const SweepVector& vector) {
  constexpr int kTurns = 4;
  constexpr int kChains = 4;
  const Decoder<false> decoder(column.steps);
  const PackedSource ahead(upcoming);
  const auto* const codes = static_cast<const std::uint8_t*>(column.data);
  const auto* const runs = static_cast<const Run*>(vector.rounded);
  Floats sums = {};
  for (Index begin = 0; begin < vector.samples; begin += kMaxRoundedSamples) {
    Integers dots[kChains] = {};
    const auto add = [&](Index r, int turn) __attribute__((always_inline)) {
      const Run steps = decoder(codes + r * (kRun / 4));
      for (int v = 0; v < kRunParts; ++v) {
        Integers& chain = dots[(turn * kRunParts + v) % kChains];
        chain = add_product(chain, steps.parts[v], runs[r].parts[v]);
      }
    };
    const Index end = begin + kMaxRoundedSamples;
    const Index last = (end < vector.samples ? end : vector.samples) / kRun;
    Index r = begin / kRun;
    for (; r + kTurns <= last; r += kTurns) {
      ahead.prefetch(r * kRun);
#pragma GCC unroll 4
      for (int turn = 0; turn < kTurns; ++turn) add(r + turn, turn);
    }
    for (; r < last; ++r) add(r, 0);
    sums += __builtin_convertvector((dots[0] + dots[1]) + (dots[2] + dots[3]), Floats);
  }
  ahead.prefetch(vector.samples - 1);
  return vector.unit * (column.table[0] * vector.total + column.step_size * sum(sums));
}
#endif

}  // namespace

template <>
const SweepKernels& kernel_table<SweepKernels, Variant::SPARSEGS_VARIANT>() {
  static constexpr SweepKernels kTable = {
      dot<DenseSource>, dot<PackedSource>, subtract<DenseSource>, subtract<PackedSource>,
      weigh_parts,
#ifdef __AVX2__
      dot_rounded
#endif
  };
  return kTable;
}

}  // namespace sparsegs
