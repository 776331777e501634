#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "kernels/dosages.hpp"
#include "kernels/variants/vector.hpp"

// A product of two strips takes one level of Strassen's method: each strip is cut into two halves
// of its samples and two of its markers, and seven products of sums of these parts replace eight.
namespace sparsegs::grm {
namespace {  // NOLINT(misc-anonymous-namespace-in-header)

constexpr Index kProducts = 7;
// Words of a sample in each of the seven operands, at most.
constexpr Index kSteps = 256;

// A word holds one real score or two 16-bit ones, whose products add up exactly modulo 2^32.
template <class Lane>
constexpr bool kPairs = std::is_integral_v<Lane>;
template <class Lane>
using Word = std::conditional_t<kPairs<Lane>, std::uint32_t, Lane>;
template <class Lane>
constexpr Index kPerWord = kPairs<Lane> ? 2 : 1;

// The operands of a strip. Each is cut into panels of samples, as wide as their side of the tile
// that stays in registers.
template <class Lane, bool kRows>
struct alignas(64) Packed {
  static constexpr Index kSamples = kRows ? (kPairs<Lane> ? 32 : 24) : 256 / sizeof(Word<Lane>);
  static constexpr Index kHalf = kSamples / 2;
  static constexpr Index kPanel = kRows ? (kPairs<Lane> ? 4 : 6) : 2 * kBytes / sizeof(Word<Lane>);
  static constexpr Index kPanelLanes = kPanel * kPerWord<Lane>;

  // The spare line keeps the panels from competing for the same sets of the cache.
  Lane panels[kProducts][kHalf / kPanel][kSteps * kPanelLanes + 64 / sizeof(Lane)];
  // For pairs: each sample's own terms in `multiply_tile`, and what centres and scales the product.
  Word<Lane> own_terms[kProducts][kHalf];
  double offsets[kSamples];
  double weight;
  Index steps;
};

// The parts a (first samples) and b (the others) at the first markers, and c and d at the others.
template <bool kRows, class T>
[[gnu::always_inline]] inline T operand(Index product, T a, T b, T c, T d) {
  const T rows[] = {T(a + d), T(b + d), a, d, T(a + c), T(b - a), T(c - d)};
  const T columns[] = {T(a + d), a, T(b - d), T(c - a), d, T(a + b), T(c + d)};
  return kRows ? rows[product] : columns[product];
}

// The nearest whole number, for magnitudes below 2^51.
template <class T>
T rounded(T value) {
  constexpr double kShift = 0x1.8p52;
  return value + kShift - kShift;
}

// Writes a marker's scores: real ones centred and weighted, and whole ones raw.
template <Index kSamples, class Lane>
void score(Marker marker, double steps, double* __restrict raw, double* __restrict offsets,
           Word<Lane>* __restrict out) {
  if constexpr (kPairs<Lane>) {
    // With centres c, (x - c)'(y - c) = x'y - c'(x - c / 2) - c'(y - c / 2).
    const double center = steps * marker.center;
    for (Index i = 0; i < kSamples; ++i) {
      const double whole = rounded(steps * raw[i]);
      offsets[i] += center * (whole - center / 2);
      out[i] = static_cast<std::int32_t>(whole);
    }
  } else {
    // Each side takes the root of the weight, so that operands add up terms of like size.
    const double root = __builtin_sqrt(marker.weight);
    for (Index i = 0; i < kSamples; ++i)
      raw[i] = __builtin_isnan(raw[i]) ? marker.expected : raw[i];
    for (Index i = 0; i < kSamples; ++i)
      out[i] = static_cast<Lane>(root * (raw[i] - marker.center));
  }
}

template <bool kRows>
void write_own_terms(Packed<std::int16_t, kRows>& packed) {
  using Strip = Packed<std::int16_t, kRows>;
  constexpr Index kWidth = Strip::kPanelLanes;
  for (Index m = 0; m < kProducts; ++m) {
    for (Index p = 0; p < Strip::kHalf / Strip::kPanel; ++p) {
      std::uint32_t sums[kWidth] = {};
      const std::int16_t* lanes = packed.panels[m][p];
      for (Index s = 0; s < packed.steps; s += 2, lanes += 2 * kWidth) {
#pragma GCC unroll 1
        for (Index l = 0; l < kWidth; ++l) sums[l] += lanes[l] * lanes[kWidth + l];
      }
      for (Index i = 0; i < Strip::kPanel; ++i) {
        packed.own_terms[m][p * Strip::kPanel + i] = sums[2 * i] + sums[2 * i + 1];
      }
    }
  }
}

template <class Lane, bool kRows>
void pack(Source source, void* out) {
  using Strip = Packed<Lane, kRows>;
  constexpr Index kHalf = Strip::kHalf * kPerWord<Lane>;
  constexpr Index kPerStep = 2 * kPerWord<Lane>;
  auto& packed = *static_cast<Strip*>(out);
  double offsets[Strip::kSamples] = {};
  packed.steps = (source.markers + 2 * kPerStep - 1) / (2 * kPerStep) * 2;
  for (Index s = 0; s < packed.steps; ++s) {
    Word<Lane> words[kPerStep][Strip::kSamples];
    alignas(64) double raw[kPerStep][Strip::kSamples];
    Marker markers[kPerStep];
    const Index left = source.markers - s * kPerStep;
    for (Index h = 0; h < kPerStep && h < left; ++h) {
      markers[h] = source.read(source.context, s * kPerStep + h, raw[h]);
    }
    for (Index h = 0; h < kPerStep; ++h) {
      if (h < left) {
        score<Strip::kSamples, Lane>(markers[h], source.steps, raw[h], offsets, words[h]);
      } else {
        std::memset(words[h], 0, sizeof words[h]);
      }
    }
    if constexpr (kPairs<Lane>) {
      if (s == 0) packed.weight = markers[0].weight / (source.steps * source.steps);
      for (Index h = 0; h < 2; ++h) {
        for (Index i = 0; i < Strip::kSamples; ++i) {
          words[h][i] = (words[h][i] & 0xFFFF) | words[2 + h][i] << 16;
        }
      }
    }
    Lane lanes[2][2 * kHalf];
    std::memcpy(lanes, words, sizeof lanes);
#pragma GCC unroll 7
    for (Index m = 0; m < kProducts; ++m) {
      Lane sums[kHalf];
      for (Index l = 0; l < kHalf; ++l) {
        sums[l] =
            operand<kRows>(m, lanes[0][l], lanes[0][kHalf + l], lanes[1][l], lanes[1][kHalf + l]);
      }
      for (Index p = 0; p < Strip::kHalf / Strip::kPanel; ++p) {
        std::memcpy(packed.panels[m][p] + s * Strip::kPanelLanes, sums + p * Strip::kPanelLanes,
                    Strip::kPanelLanes * sizeof(Lane));
      }
    }
  }
  if constexpr (kPairs<Lane>) {
    write_own_terms(packed);
    std::memcpy(packed.offsets, offsets, sizeof offsets);
  }
}

}  // namespace
}  // namespace sparsegs::grm
