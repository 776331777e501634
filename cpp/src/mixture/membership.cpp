#include "mixture/membership.hpp"

#include <cmath>

namespace sparsegs::mixture {
namespace {

// This is c. In simulated herds of 3,500 and 12,000 with hidden loci, clusters gained 0.006 of
// accuracy, flat to 0.002 for c from 8 to 20 and runs of 10 to 40. With 15 loci that were among the
// markers, they lost 0.004.
constexpr double kConcentration = 15;
// Each share has a Beta prior with this first parameter. Below 1, it lets a part all but vanish. At
// 1, simulated traits of 15 loci kept small effects, which took 0.02 to 0.03 off their
// reliabilities.
constexpr double kShape = 0.25;
// Keeps every part within reach, and the odds finite.
constexpr double kLeastShare = 1e-9;
// The limits of a settling step: over the step of EM, and in the logarithm of the odds. Halving the
// first changed no simulated reliability by more than 0.01.
constexpr double kLongestStretch = 25;
constexpr double kLongestStep = 0.4;

double bounded(double share) { return std::clamp(share, kLeastShare, 1 - kLeastShare); }

// From the posterior of a share whose prior has the mean `expected`.
double drawn(double expected, double hits, double misses, Random& random) {
  const double taken = random.gamma(kShape + hits);
  const double left = random.gamma(kShape * (1 / expected - 1) + misses);
  return bounded(taken / (taken + left));
}

// The data say little about any one small effect, so draws would take hundreds of sweeps to move
// their share. This is a step of EM, stretched toward Newton's. Each marker has the chance `found`
// of counting toward the share, where the `share` alone gave it the chance `given`.
double settled(double share, double expected, const Eigen::ArrayXf& found,
               const Eigen::ArrayXf& given) {
  const double count = kShape + found.sum();
  const double step = std::log(count / (kShape * share / expected + given.sum()));
  const double stretch = count / (kShape + (found - given).square().sum());
  const double longest = std::max(kLongestStep, std::abs(step));
  const double odds =
      share / (1 - share) *
      std::exp(std::clamp(std::min(stretch, kLongestStretch) * step, -longest, longest));
  return bounded(odds / (1 + odds));
}

// How many of `count` draws from a Polya urn owe their colour to its first `mass`, and not to an
// earlier draw. Given these numbers, the posterior of q is a Beta distribution (Teh et al. 2006).
double fresh_draws(Index count, float mass, Random& random) {
  int fresh = 0;
  for (Index earlier = 0; earlier < count; ++earlier) {
    fresh += random.unit() * (mass + static_cast<float>(earlier)) < mass ? 1 : 0;
  }
  return fresh;
}

}  // namespace

Membership::Membership(const Prior& prior, Index markers)
    : prior_(&prior),
      parts_(markers),
      in_runs_((markers + kRun - 1) / kRun),
      large_(prior.large),
      small_(prior.small) {
  set_sizeable(prior.sizeable);
}

Shares Membership::shares() const {
  return shares_within() * Shares(1 - sizeable_, 1 - sizeable_, sizeable_, sizeable_);
}

void Membership::draw_shares(Random& random) {
  double hits = 0;
  double misses = 0;
  for (Index run = 0; run < length(in_runs_); ++run) {
    hits += fresh_draws(in_runs_[run], pull_, random);
    misses += fresh_draws(run_size(run) - in_runs_[run], push_, random);
  }
  set_sizeable(drawn(prior_->sizeable, hits, misses, random));
  const auto count = [&](std::uint8_t part) {
    return static_cast<double>(std::count(parts_.begin(), parts_.end(), part));
  };
  large_ = drawn(prior_->large, count(3), count(2), random);
  small_ = drawn(prior_->small, count(1), count(0), random);
}

void Membership::settle_shares(const PartChances& chances) {
  const Eigen::ArrayXf sizeable = chances.of(2) + chances.of(3);
  const Eigen::ArrayXf given = chances.sizeable_odds() / (1 + chances.sizeable_odds());
  set_sizeable(settled(sizeable_, prior_->sizeable, sizeable, given));
  large_ = settled(large_, prior_->large, chances.of(3), static_cast<float>(large_) * sizeable);
  small_ =
      settled(small_, prior_->small, chances.of(1), static_cast<float>(small_) * (1 - sizeable));
}

void Membership::set_sizeable(double share) {
  sizeable_ = share;
  pull_ = static_cast<float>(kConcentration * share);
  push_ = static_cast<float>(kConcentration * (1 - share));
}

}  // namespace sparsegs::mixture
