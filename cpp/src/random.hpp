#pragma once

#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "sparsegs/inputs.hpp"

namespace sparsegs {

/// The SplitMix64 finaliser: every bit of the input reaches every bit of the result.
constexpr std::uint64_t scramble(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  return bits ^ (bits >> 31);
}

/// The standard library's distributions differ between platforms; these draws do not.
class Random {
 public:
  Random(std::uint64_t seed, std::uint64_t stream) : state_(scramble(scramble(seed) + stream)) {}

  double uniform(double low, double high) {
    return low + (high - low) * static_cast<double>(next() >> 11) * 0x1p-53;
  }
  /// Uniform on [0, 1), in single precision.
  float unit() { return static_cast<float>(next() >> 40) * 0x1p-24F; }
  Index below(Index limit) {
    return static_cast<Index>(next() % static_cast<std::uint64_t>(limit));
  }
  double sign() { return below(2) == 0 ? -1 : 1; }
  /// Marsaglia's polar method.
  double normal() {
    for (;;) {
      const double x = uniform(-1, 1);
      const double y = uniform(-1, 1);
      const double square = x * x + y * y;
      if (square > 0 && square < 1) return x * std::sqrt(-2 * std::log(square) / square);
    }
  }
  /// Marsaglia and Tsang's method, for a scale of 1.
  double gamma(double shape) {
    if (shape < 1) {
      const double larger = gamma(shape + 1);
      return larger * std::pow(1 - uniform(0, 1), 1 / shape);
    }
    const double mode = shape - 1.0 / 3;
    for (;;) {
      const double z = normal();
      const double cube = std::pow(1 + z / std::sqrt(9 * mode), 3);
      if (cube > 0 && std::log(uniform(0, 1)) < z * z / 2 + mode * (1 - cube + std::log(cube))) {
        return mode * cube;
      }
    }
  }

  template <class T>
  const T& pick(const std::vector<T>& items) {
    return items[below(static_cast<Index>(items.size()))];
  }
  template <class T>
  void shuffle(std::vector<T>& items) {
    for (auto i = static_cast<Index>(items.size()); i > 1; --i) {
      std::swap(items[i - 1], items[below(i)]);
    }
  }

 private:
  std::uint64_t next() { return scramble(state_ += 0x9E3779B97F4A7C15); }

  std::uint64_t state_;
};

}  // namespace sparsegs
