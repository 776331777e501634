#pragma once

#include <Eigen/Core>

#include "mixture/membership.hpp"
#include "mixture/parts.hpp"
#include "mixture/prior.hpp"
#include "mixture/regression.hpp"
#include "random.hpp"

namespace sparsegs::mixture {

/// Sums over sweeps. Effects and probabilities are conditional means, which are less noisy than
/// draws (Rao-Blackwellisation).
struct Totals {
  explicit Totals(Index markers)
      : effects(Eigen::VectorXf::Zero(markers)), probabilities(effects) {}
  Totals& operator+=(const Totals& other);

  int sweeps = 0;
  Eigen::VectorXf effects;
  Eigen::VectorXf probabilities;
  Shares shares = Shares::Zero();
  double residual_variance = 0;
};

/// So many first sweeps move the shares toward their posterior's mode, and do not draw them.
inline constexpr int kSettlingSweeps = 20;

/// One Markov chain. The training set and the prior must outlive it.
class Chain {
 public:
  Chain(const TrainingSet& set, const Prior& prior, Random random, const Workers& workers);

  /// Draws every unknown once, and adds to `totals`.
  void sweep(Totals& totals, const Workers& workers);
  [[nodiscard]] const Eigen::VectorXf& effects() const { return effects_; }

 private:
  float draw_effect(Index marker, int part, float score);
  void draw_marker_effects(Totals& totals, const Workers& workers);
  void draw_other_effects(const Workers& workers);
  void draw_residual_variance();

  const TrainingSet* set_;
  const Prior* prior_;
  Random random_;
  int sweeps_ = 0;
  Eigen::VectorXf effects_;
  PartChances parts_;
  Membership membership_;
  double residual_variance_ = 1;
  /// M r, two vectors for the loss to work in, and one for the sweep.
  Vectors vectors_;
  /// The part of y that the intercept, the covariates and the factors explain.
  Eigen::VectorXf others_;
  /// r' M r.
  double loss_ = 0;
  /// The sum of the random effects' squares over their prior variances, and their number.
  double penalty_ = 0;
  double penalised_ = 0;
};

}  // namespace sparsegs::mixture
