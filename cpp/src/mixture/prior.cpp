#include "mixture/prior.hpp"

#include <algorithm>
#include <cmath>

namespace sparsegs::mixture {
namespace {

// Sizes are set by what the data can detect: n records give an effect of size s an expected z^2 of
// 1 + n s. Many effects far below z^2 = 1 add up as fewer, larger ones do, but their number takes
// hundreds of sweeps to settle. In simulated herds of 3,500 and 12,000, accuracy after 150 sweeps
// was flat within 0.004 for a small n s of 1.5 to 3, and 0.006 lower at 0.4.
constexpr double kSmallEvidence = 2.5;
constexpr double kLargeEvidence = 100;
// Few records still need enough small effects for a polygenic trait, and many still need a part
// that holds a major gene.
constexpr double kAddedRecords = 1000;
constexpr double kLeastLargeSize = 0.005;
// How the genetic variance is expected to divide among the parts. In the same herds, 0.6, 0.3, 0.1
// and 0.4, 0.4, 0.2 were as accurate as each other.
constexpr std::array<double, kMixtureParts - 1> kDivision = {0.5, 0.35, 0.15};

std::array<double, kMixtureParts - 1> default_sizes(const TrainingSet& set) {
  const auto information = Eigen::ArrayXf::Map(set.information.data(), length(set.information));
  const auto varying = static_cast<double>(std::max<Index>((information > 0).count(), 1));
  const double records = std::max(information.cast<double>().sum() / varying, 1.0);
  const double large = std::max(kLargeEvidence / records, kLeastLargeSize);
  return {kSmallEvidence / (records + kAddedRecords), std::sqrt(kSmallEvidence / records * large),
          large};
}

}  // namespace

Prior::Prior(const TrainingSet& set, const MixtureOptions& options)
    : sizes(options.sizes.value_or(default_sizes(set))),
      variances(Eigen::Array4Xf::Zero(kMixtureParts, length(set.information))) {
  const Index markers = variances.cols();
  // Small and medium effects are alike per allele, so a rare allele explains less. Large ones are
  // alike in what they explain, so that a large locus is found whatever its frequency.
  const auto deviations = Eigen::ArrayXd::Map(set.regression.moments.deviations.data(), markers);
  Eigen::ArrayXd per_allele = Eigen::ArrayXd::Ones(markers);
  if (deviations.maxCoeff() > 0) per_allele = (deviations / deviations.maxCoeff()).square();
  per_allele = (per_allele / per_allele.mean()).max(1e-6);
  variances.row(1) = (sizes[0] * per_allele).cast<float>();
  variances.row(2) = (sizes[1] * per_allele).cast<float>();
  variances.row(3) = static_cast<float>(sizes[2]);

  const double heritability = std::clamp(options.heritability, 0.01, 0.95);
  const double per_marker = heritability / (1 - heritability) / static_cast<double>(markers);
  // The limit leaves some markers to every part.
  const auto share = [&](int k) { return std::min(kDivision[k] * per_marker / sizes[k], 0.33); };
  sizeable = share(1) + share(2);
  large = share(2) / sizeable;
  small = share(0) / (1 - sizeable);
}

}  // namespace sparsegs::mixture
