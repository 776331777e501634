#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <cstdint>

#include "mixture/prior.hpp"
#include "mixture/regression.hpp"

namespace sparsegs::mixture {

/// The chance of each part of the mixture at each marker, given all the other unknowns.
///
/// A marker's score is x' M r with its own effect left in r. In a part of variance v s, where s is
/// the residual variance, the effect is normal with mean c score and variance c s, for the factor
/// c = v / (1 + v x' M x). The part's likelihood ratio is sqrt(c / v) exp(c score^2 / 2 s).
class PartChances {
 public:
  PartChances(const TrainingSet& set, const Prior& prior);

  /// The `shares` are as Membership::shares_within gives them.
  void start_sweep(const Shares& shares, double residual_variance);

  /// The part that a `uniform` number on [0, 1) picks for a marker. `sizeable_odds` are its
  /// prior's.
  [[nodiscard]] int pick(Index marker, float score, float sizeable_odds, float uniform) {
    given_[kScores][marker] = score;
    given_[kSizeableOdds][marker] = sizeable_odds;
    // Most effects stay zero, and a bound on the odds against that shows it without an exponential:
    // exp(-x) is at least (1 - x / 4)^4.
    const float odds = bounds_[kSmall][marker] + sizeable_odds * bounds_[kSizeable][marker];
    const float base = std::max(1 - bounds_[kSlope][marker] * score * score, 0.F);
    if (uniform * odds < (1 - uniform) * (base * base) * (base * base)) return 0;
    return pick_exactly(marker, uniform);
  }
  [[nodiscard]] float factor(int part, Index marker) const { return factors_[part][marker]; }

  /// Once all markers are picked: adds each one's mean effect, and its chance of being sizeable.
  void add_means(Eigen::VectorXf& effects, Eigen::VectorXf& probabilities);
  /// After that: each marker's chance of a part, and the prior odds that it was picked with.
  [[nodiscard]] Eigen::Map<const Eigen::ArrayXf> of(int part) const {
    return {chances_[part], markers_};
  }
  [[nodiscard]] Eigen::Map<const Eigen::ArrayXf> sizeable_odds() const {
    return {given_[kSizeableOdds], markers_};
  }

 private:
  /// The vectors of `given_`.
  enum : std::uint8_t { kScores, kSizeableOdds };
  /// Those of `bounds_`: two terms of the odds at a score of 0, and the largest x / 4 at one of 1.
  enum : std::uint8_t { kSmall, kSizeable, kSlope };

  int pick_exactly(Index marker, float uniform);
  [[nodiscard]] Eigen::Map<Eigen::ArrayXf> view(float* vector) const { return {vector, markers_}; }

  const SweepKernels* kernels_;
  Index markers_;
  Vectors factors_;
  /// sqrt(c / v).
  Vectors roots_;
  Vectors chances_;
  Vectors given_;
  Vectors bounds_;
  PartVectors parts_{};
};

}  // namespace sparsegs::mixture
