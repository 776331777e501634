#include "mixture/chain.hpp"

#include <algorithm>
#include <cmath>

#include "mixture/residuals.hpp"

namespace sparsegs::mixture {
namespace {

// Of y's variance: the residual variance stays above what single precision can resolve.
constexpr double kLeastVariance = 1e-12;

}  // namespace

Totals& Totals::operator+=(const Totals& other) {
  sweeps += other.sweeps;
  effects += other.effects;
  probabilities += other.probabilities;
  shares += other.shares;
  residual_variance += other.residual_variance;
  return *this;
}

Chain::Chain(const TrainingSet& set, const Prior& prior, Random random, const Workers& workers)
    : set_(&set),
      prior_(&prior),
      random_(random),
      effects_(Eigen::VectorXf::Zero(length(set.information))),
      parts_(set, prior),
      membership_(prior, length(set.information)),
      vectors_(4, set.regression.samples()),
      others_(set.regression.y) {
  FloatsView values(vectors_[1], others_.size());
  values = set.regression.y;
  Residuals residuals{set.fold, vectors_[1], vectors_[0], 0, {}};
  set.regression.loss->apply({&residuals}, workers);
  others_ -= values;
  loss_ = residuals.loss;
  residual_variance_ = std::max(loss_ / std::max(set.degrees, 1.0), kLeastVariance);
}

void Chain::sweep(Totals& totals, const Workers& workers) {
  penalty_ = penalised_ = 0;
  draw_marker_effects(totals, workers);
  if (!set_->regression.projected) draw_other_effects(workers);
  if (++sweeps_ < kSettlingSweeps) {
    membership_.settle_shares(parts_);
  } else {
    membership_.draw_shares(random_);
  }
  draw_residual_variance();
  totals.sweeps += 1;
  totals.shares += membership_.shares();
  totals.residual_variance += residual_variance_;
}

float Chain::draw_effect(Index marker, int part, float score) {
  const double factor = parts_.factor(part, marker);
  const double effect = factor * score + std::sqrt(factor * residual_variance_) * random_.normal();
  penalty_ += effect * effect / prior_->variances(part, marker);
  penalised_ += 1;
  return static_cast<float>(effect);
}

void Chain::draw_marker_effects(Totals& totals, const Workers& workers) {
  constexpr Index kMarkersBetweenPolls = 1024;
  const Index count = effects_.size();
  parts_.start_sweep(membership_.shares_within(), residual_variance_);
  SweptResiduals residuals(*set_, vectors_[0], vectors_[3],
                           static_cast<float>(std::sqrt(residual_variance_)));
  for (Index j = 0; j < count; ++j) {
    if (j % kMarkersBetweenPolls == 0) workers.poll();
    const float slope = residuals.slope(j);
    const float information = set_->information[j];
    const float score = slope + information * effects_[j];
    const int part = parts_.pick(j, score, membership_.sizeable_odds(j), random_.unit());
    membership_.assign(j, part);
    const float effect = part == 0 ? 0 : draw_effect(j, part, score);
    if (const float change = effect - effects_[j]; change != 0) {
      residuals.subtract(j, change);
      effects_[j] = effect;
      loss_ += change * (static_cast<double>(change) * information - 2 * slope);
    }
  }
  parts_.add_means(totals.effects, totals.probabilities);
}

// A ridge regression's solution becomes a draw from its posterior once the response is given the
// noise of the residuals, and the effects that of their prior (Garcia-Cortes and Sorensen 1996).
void Chain::draw_other_effects(const Workers& workers) {
  const Regression& regression = set_->regression;
  const Index samples = regression.samples();
  const auto noise = [&](double precision) {
    return precision > 0 ? std::sqrt(residual_variance_ / precision) * random_.normal() : 0;
  };
  const auto noises = [&](const auto& precisions) {
    Eigen::VectorXd result(precisions.size());
    for (Index i = 0; i < result.size(); ++i) result[i] = noise(precisions[i]);
    return result;
  };
  const FloatsView weights(set_->weights[0], samples);
  FloatsView weighted(vectors_[0], samples);
  FloatsView values(vectors_[1], samples);
  const Eigen::VectorXf without_markers =
      others_.array() + (weights.array() > 0).select(weighted.array() / weights.array(), 0);
  const Eigen::VectorXf errors = noises(weights).cast<float>();
  Eigen::VectorXd levels = noises(regression.factors.ridge());
  Eigen::VectorXd slopes = noises(regression.ridge);
  values = without_markers + errors;
  regression.factors.subtract(levels, values.data());
  if (regression.covariates) {
    const Eigen::VectorXf negated = -slopes.cast<float>();
    regression.covariates->add_times(negated.data(), {values.data()}, workers);
  }
  Residuals residuals{set_->fold, vectors_[1], vectors_[2], 0, {}};
  regression.loss->apply({&residuals}, workers);

  values -= errors;
  others_ = without_markers - values;
  weighted = weights.cwiseProduct(values);
  loss_ = dot(weighted.data(), values.data(), samples);
  levels += residuals.level_effects;
  slopes += residuals.effects.tail(slopes.size());
  penalty_ +=
      regression.factors.ridge().dot(levels.cwiseAbs2()) + regression.ridge.dot(slopes.cwiseAbs2());
  penalised_ += static_cast<double>((regression.factors.ridge().array() > 0).count() +
                                    (regression.ridge.array() > 0).count());
}

void Chain::draw_residual_variance() {
  const double chi_square = 2 * random_.gamma(std::max((set_->degrees + penalised_) / 2, 1.0));
  residual_variance_ = std::max((loss_ + penalty_) / chi_square, kLeastVariance);
}

}  // namespace sparsegs::mixture
