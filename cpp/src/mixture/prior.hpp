#pragma once

#include <Eigen/Core>
#include <array>

#include "mixture/regression.hpp"

namespace sparsegs::mixture {

using Shares = Eigen::Array<double, kMixtureParts, 1>;
/// The medium and the large effects are sizeable.
inline constexpr int kFirstSizeablePart = 2;

/// The prior of the effects, for markers of unit variance.
struct Prior {
  Prior() = default;
  Prior(const TrainingSet& set, const MixtureOptions& options);

  /// As in MixtureOptions.
  std::array<double, kMixtureParts - 1> sizes = {};
  /// Parts x markers: the variance of an effect over the residual variance. The first row is 0.
  Eigen::Array4Xf variances;
  /// The expected shares, where the chains start too: of the sizeable markers among all, of the
  /// large among those, and of the small among the others.
  double sizeable = 0;
  double large = 0;
  double small = 0;
};

}  // namespace sparsegs::mixture
