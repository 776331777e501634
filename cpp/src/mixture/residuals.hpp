#pragma once

#include <algorithm>

#include "mixture/regression.hpp"

namespace sparsegs::mixture {

/// A chain's vector M r during one sweep over the markers.
///
/// With many records and packed genotypes, slopes are taken from a copy in 16 bits, in a third of
/// the time. Their error is about a thousandth of their sampling error.
class SweptResiduals {
 public:
  /// `values` are M r, `scratch` is another vector of that length, and `deviation` is the root of
  /// the residual variance.
  SweptResiduals(const TrainingSet& set, float* values, float* scratch, float deviation);

  /// x' M r for a marker x.
  [[nodiscard]] float slope(Index marker) const {
    const Matrix& markers = set_.regression.markers;
    const Index upcoming = std::min(marker + kAhead, markers.markers() - 1);
    return dot_(markers.column(marker), markers.column(upcoming), vector_);
  }
  /// Follows a change of a marker's effect.
  void subtract(Index marker, float change) {
    set_.regression.subtract(set_.direction(marker), change, vector_);
  }

 private:
  /// Markers, which are fetched from memory so much earlier.
  static constexpr Index kAhead = 2;

  const TrainingSet& set_;
  SweepVector vector_;
  SweepKernels::Dot dot_;
};

}  // namespace sparsegs::mixture
