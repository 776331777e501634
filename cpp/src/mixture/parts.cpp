#include "mixture/parts.hpp"

namespace sparsegs::mixture {

static_assert(PartVectors::kParts == kMixtureParts &&
              PartVectors::kFirstSizeable == kFirstSizeablePart);

PartChances::PartChances(const TrainingSet& set, const Prior& prior)
    : kernels_(&set.regression.kernels),
      markers_(length(set.information)),
      factors_(kMixtureParts, markers_ + kSampleMultiple),
      roots_(kMixtureParts, markers_ + kSampleMultiple),
      chances_(kMixtureParts, markers_ + kSampleMultiple),
      given_(2, markers_ + kSampleMultiple),
      bounds_(3, markers_) {
  const auto information = Eigen::ArrayXf::Map(set.information.data(), markers_);
  for (int part = 0; part < kMixtureParts; ++part) {
    const Eigen::ArrayXf variances = prior.variances.row(part);
    const Eigen::ArrayXf kept = (1 + variances * information).inverse();
    view(factors_[part]) = variances * kept;
    view(roots_[part]) = kept.sqrt();
  }
  parts_.roots = roots_.pointers().data();
  parts_.factors = factors_.pointers().data();
  parts_.scores = given_[kScores];
  parts_.sizeable_odds = given_[kSizeableOdds];
  parts_.chances = chances_.pointers().data();
}

void PartChances::start_sweep(const Shares& shares, double residual_variance) {
  Eigen::Array4f::Map(parts_.shares) = shares.cast<float>();
  parts_.half_precision = static_cast<float>(0.5 / residual_variance);
  view(bounds_[kSmall]).setZero();
  view(bounds_[kSizeable]).setZero();
  auto slopes = view(bounds_[kSlope]).setZero();
  for (int part = 1; part < kMixtureParts; ++part) {
    view(bounds_[part < kFirstSizeablePart ? kSmall : kSizeable]) +=
        static_cast<float>(shares[part] / shares[0]) * view(roots_[part]);
    slopes = slopes.max(parts_.half_precision / 4 * view(factors_[part]));
  }
}

int PartChances::pick_exactly(Index marker, float uniform) {
  kernels_->weigh_parts(parts_, marker, marker + 1);
  int part = 0;
  for (; part + 1 < kMixtureParts && uniform >= chances_[part][marker]; ++part) {
    uniform -= chances_[part][marker];
  }
  return part;
}

void PartChances::add_means(Eigen::VectorXf& effects, Eigen::VectorXf& probabilities) {
  kernels_->weigh_parts(parts_, 0, markers_);
  for (int part = 1; part < kMixtureParts; ++part) {
    effects.array() += of(part) * view(factors_[part]) * view(given_[kScores]);
  }
  probabilities.array() += of(2) + of(3);
}

}  // namespace sparsegs::mixture
