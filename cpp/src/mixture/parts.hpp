#pragma once

#include <Eigen/Core>
#include <algorithm>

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

  void start_sweep(const Shares& shares, double residual_variance);
  void set_score(Index marker, float score) { scores_[0][marker] = score; }

  /// The part that a `uniform` number on [0, 1) picks for a marker whose score is set.
  [[nodiscard]] int pick(Index marker, float uniform) {
    // Most effects stay zero, and a bound on the odds against that shows it without an exponential:
    // exp(-x) is at least (1 - x / 4)^4.
    const float score = scores_[0][marker];
    const float base = std::max(1 - bounds_[kSlope][marker] * score * score, 0.F);
    if (uniform * bounds_[kOdds][marker] < (1 - uniform) * (base * base) * (base * base)) return 0;
    return pick_exactly(marker, uniform);
  }
  [[nodiscard]] float factor(int part, Index marker) const { return factors_[part][marker]; }

  /// Once all scores are set: adds each marker's mean effect, and its chance of the last two parts.
  void add_means(Eigen::VectorXf& effects, Eigen::VectorXf& probabilities);

 private:
  /// The odds against no effect at a score of 0, and the largest x / 4 at a score of 1.
  static constexpr Index kOdds = 0;
  static constexpr Index kSlope = 1;

  int pick_exactly(Index marker, float uniform);
  [[nodiscard]] Eigen::Map<Eigen::ArrayXf> view(float* vector) const { return {vector, markers_}; }

  const SweepKernels* kernels_;
  Index markers_;
  Vectors factors_;
  /// sqrt(c / v).
  Vectors roots_;
  Vectors chances_;
  Vectors scores_;
  Vectors bounds_;
  PartVectors parts_{};
};

}  // namespace sparsegs::mixture
