#include "mixture/regression.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/dispatch.hpp"
#include "loss/units.hpp"

namespace sparsegs::mixture {
namespace {

Matrix standardized(const Inputs& inputs, const Moments& moments, const Workers& workers) {
  std::vector<double> scales = moments.deviations;
  for (double& scale : scales) scale = scale > 0 ? 1 / scale : 0;
  return {inputs, {}, {moments.means, moments.means, scales}, workers};
}

std::vector<Rows> folds_and_whole(const std::vector<std::int32_t>& folds) {
  std::vector<Rows> held_out(folds.empty() ? 1 : 2 + *std::max_element(folds.begin(), folds.end()));
  for (Index i = 0; i < length(folds); ++i) {
    if (folds[i] >= 0) held_out[folds[i]].push_back(i);
  }
  return held_out;
}

void project_markers(TrainingSet& set, const Workers& workers) {
  constexpr Index kPanel = 60;
  const Matrix& markers = set.regression.markers;
  set.projected = Vectors(markers.markers(), markers.samples());
  const double operations = std::pow(markers.samples(), 2) * static_cast<double>(markers.markers());
  workers.run_ranges(markers.markers(), kPanel, operations, [&](Index first, Index last) {
    const Vectors panel(last - first, markers.samples());
    std::vector<Residuals> items(panel.count());
    std::vector<Residuals*> batch;
    for (Index c = 0; c < panel.count(); ++c) {
      markers.add_marker(first + c, 1, panel[c]);
      items[c] = {set.fold, panel[c], set.projected[first + c], 0, {}};
      batch.push_back(&items[c]);
    }
    set.regression.loss->apply(batch, workers);
    for (Index c = 0; c < panel.count(); ++c) {
      set.information[first + c] = static_cast<float>(std::max(items[c].loss, 0.0));
    }
  });
}

void weigh_markers(TrainingSet& set, const Workers& workers) {
  const Matrix& markers = set.regression.markers;
  const auto operations = static_cast<double>(markers.samples() * markers.markers());
  workers.run_ranges(markers.markers(), 256, operations, [&](Index first, Index last) {
    const Vectors scratch(1, markers.samples());
    SweepVector vector = set.sweep_vector(scratch[0]);
    for (Index j = first; j < last; ++j) {
      FloatsView(scratch[0], vector.samples).setZero();
      set.regression.subtract(markers.column(j), -1, vector);
      set.information[j] =
          set.regression.dot(markers.column(j), markers.column(std::min(j + 1, last - 1)), vector);
    }
  });
}

}  // namespace

Regression::Regression(const Inputs& inputs, const Records& records, const MixtureOptions& options,
                       const Workers& workers)
    : moments(sparsegs::moments(inputs, {}, workers)),
      markers(standardized(inputs, moments, workers)),
      kernels(sparsegs::kernels<SweepKernels>()),
      dot(inputs.storage == Storage::kPacked ? kernels.dot_packed : kernels.dot_dense),
      subtract(inputs.storage == Storage::kPacked && !records.projection ? kernels.subtract_packed
                                                                         : kernels.subtract_dense),
      weights(records.weights.empty() ? std::vector<double>(records.y.size(), 1) : records.weights),
      weight_unit(records.projection
                      ? mean_diagonal(*records.projection)
                      : Eigen::VectorXd::Map(weights.data(), length(weights)).mean()),
      held_out(folds_and_whole(options.folds)),
      projected(records.projection.has_value()),
      absorbed(options.absorbed),
      factors(records.factors, weight_unit),
      ridge(Eigen::VectorXd::Map(records.ridge.data(), length(records.ridge)) / weight_unit) {
  for (double& weight : weights) weight = projected ? 1 : weight / weight_unit;
  if (records.projection) {
    loss = projection_loss(*records.projection, 1 / weight_unit, held_out, workers);
  } else {
    loss = regression_loss(weights, records.covariates.value_or(Inputs{}),
                           {ridge.begin(), ridge.end()}, factors, held_out, workers);
  }
  if (records.covariates && !ridge.isZero(0)) {
    const std::vector<double> means = sparsegs::moments(*records.covariates, {}, workers).means;
    covariates.emplace(*records.covariates, Rows{},
                       Scaling{means, means, std::vector<double>(means.size(), 1)}, workers);
  }

  std::vector<double> response = records.y;
  const auto [mean, deviation] = mean_and_deviation(response, weights);
  for (Index i = 0; i < samples(); ++i) {
    response[i] = weights[i] > 0 && deviation > 0 ? (response[i] - mean) / deviation : 0;
  }
  remove_fixed_factors(records.factors, weights, response);
  y = Eigen::VectorXd::Map(response.data(), samples()).cast<float>();
  response_scale = deviation;
}

Vectors Regression::values(const std::vector<Eigen::VectorXf>& effects,
                           const Workers& workers) const {
  Eigen::MatrixXf by_marker(length(effects), markers.markers());
  for (Index k = 0; k < length(effects); ++k) by_marker.row(k) = effects[k];
  Vectors result(length(effects), samples());
  markers.add_times(by_marker.data(), result.pointers(), workers);
  return result;
}

TrainingSet::TrainingSet(const Regression& regression, Index fold, const Workers& workers)
    : regression(regression),
      fold(fold),
      weights(1, regression.samples()),
      information(regression.markers.markers()) {
  const Index samples = regression.samples();
  FloatsView diagonal(weights[0], samples);
  diagonal = Eigen::VectorXd::Map(regression.weights.data(), samples).cast<float>();
  diagonal(regression.held_out[fold]).setZero();
  degrees = static_cast<double>((diagonal.array() > 0).count());
  while (unweighted < samples && diagonal[unweighted] == 1) ++unweighted;
  unweighted -= unweighted % kSampleMultiple;
  if (regression.projected) {
    degrees = std::max(degrees - static_cast<double>(regression.absorbed), 0.0);
    project_markers(*this, workers);
  } else {
    weigh_markers(*this, workers);
  }
}

SweepVector TrainingSet::sweep_vector(float* weighted_residuals) const {
  const Index samples = padded(regression.samples());
  // A projected marker is zero wherever the weights are.
  return {weighted_residuals, weights[0], regression.projected ? samples : unweighted, samples};
}

}  // namespace sparsegs::mixture
