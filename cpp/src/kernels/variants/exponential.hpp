#pragma once

#include <cstdint>
#include <type_traits>

#include "kernels/variants/lanes.hpp"

namespace sparsegs {
namespace {  // NOLINT(misc-anonymous-namespace-in-header): one copy for each variant

// exp(2x) = power (1 + small) / (1 - small), where power = 2^n and small = tanh(x - n ln(2) / 2).
// In this form tanh(x) takes one division, and keeps its relative accuracy near zero.
template <class Real>
struct Exponential {
  static constexpr bool kSingle = std::is_same_v<Real, float>;
  using Vector = std::conditional_t<kSingle, Floats, Doubles>;

  Vector power;
  Vector small;

  // x is first clamped to [-limit, limit], which must keep 2^n a normal number.
  static Exponential of_twice(Vector x, Real limit) {
    using Word = std::conditional_t<kSingle, std::uint32_t, std::uint64_t>;
    using Words __attribute__((vector_size(sizeof(Vector)))) = Word;
    constexpr int kFractionBits = kSingle ? 23 : 52;
    // Adding this rounds to a whole number, and leaves a biased exponent in the lowest bits.
    constexpr Real kRounder = Real{1.5} * (Word{1} << kFractionBits) + (kSingle ? 127 : 1023);
    constexpr auto kHalfLog = static_cast<Real>(0.34657359027997265471);
    // The Taylor series of tanh(u) / u in u^2; each term is under an eightieth of the last.
    constexpr double kSeries[] = {1.,
                                  -1. / 3,
                                  2. / 15,
                                  -17. / 315,
                                  62. / 2835,
                                  -1382. / 155925,
                                  21844. / 6081075,
                                  -929569. / 638512875,
                                  6404582. / 10854718875};
    constexpr int kTerms = kSingle ? 4 : 9;

    const Vector high = limit - Vector{};
    x = high < x ? high : x;
    x = -high > x ? -high : x;
    const Vector shifted = x * (1 / kHalfLog) + kRounder;
    const Vector u = x - (shifted - kRounder) * kHalfLog;
    Vector series = static_cast<Real>(kSeries[kTerms - 1]) - Vector{};
    for (int t = kTerms - 2; t >= 0; --t) series = series * (u * u) + static_cast<Real>(kSeries[t]);
    return {reinterpret_cast<Vector>(reinterpret_cast<Words>(shifted) << kFractionBits),
            u * series};
  }
};

}  // namespace
}  // namespace sparsegs
