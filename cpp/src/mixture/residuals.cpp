#include "mixture/residuals.hpp"

namespace sparsegs::mixture {
namespace {

// With fewer, rounding the residuals after each change costs more than it saves.
constexpr Index kLeastRoundedSamples = 512;
// The largest residual as an integer when a sweep starts. It leaves room to grow eightfold.
constexpr float kLargestRounded = 4096;

}  // namespace

SweptResiduals::SweptResiduals(const TrainingSet& set, float* values, float* scratch,
                               float deviation)
    : set_(set), vector_(set.sweep_vector(values)), dot_(set.regression.dot) {
  if (vector_.samples < kLeastRoundedSamples || !set.regression.markers.can_round()) return;
  const float largest = FloatsView(values, vector_.samples).cwiseAbs().maxCoeff();
  vector_.rounded = scratch;
  vector_.unit = std::max(largest, deviation) / kLargestRounded;
  dot_ = set.regression.kernels.dot_rounded;
  subtract(0, 0);  // makes the first copy
}

}  // namespace sparsegs::mixture
