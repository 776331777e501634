#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "kernels/sweeps.hpp"
#include "loss/loss.hpp"
#include "matrix/matrix.hpp"
#include "sparsegs/mixture.hpp"

namespace sparsegs::mixture {

/// The data as all chains share them. Markers are centred and have unit variance, y has unit size,
/// and the weights or the diagonal of P have a mean of 1.
class Regression {
 public:
  Regression(const Inputs& inputs, const Records& records, const MixtureOptions& options,
             const Workers& workers);

  [[nodiscard]] Index samples() const { return markers.samples(); }
  /// The fold that holds nothing out. It comes after the caller's.
  [[nodiscard]] Index whole() const { return length(held_out) - 1; }
  /// The genetic values of several sets of effects.
  [[nodiscard]] Vectors values(const std::vector<Eigen::VectorXf>& effects,
                               const Workers& workers) const;

  Moments moments;
  Matrix markers;
  const SweepKernels& kernels;
  /// How a marker is multiplied with M r in full precision, and how its direction is subtracted.
  SweepKernels::Dot dot;
  SweepKernels::Subtract subtract;
  /// The caller's y, less some of its fixed effects, is response_scale * y.
  Eigen::VectorXf y;
  double response_scale = 0;
  /// The caller's weights, or P, are weight_unit times those in use.
  std::vector<double> weights;
  double weight_unit = 1;
  std::vector<Rows> held_out;
  std::unique_ptr<Loss> loss;

  /// Whether the loss is that of a matrix P, which absorbs `absorbed` fixed effects. Otherwise the
  /// chains draw the effects of the factors and covariates, for which they need what follows.
  bool projected;
  Index absorbed;
  FactorDesign factors;
  /// Centred, and only if any has a ridge.
  std::optional<Matrix> covariates;
  Eigen::VectorXd ridge;
};

/// The records that one fold trains on, as a sweep sees them: the loss is r' M r, where M is
/// diagonal or a projection, and the chain keeps the vector M r.
struct TrainingSet {
  TrainingSet(const Regression& regression, Index fold, const Workers& workers);

  /// A chain's M r, as the kernels take it.
  [[nodiscard]] SweepVector sweep_vector(float* weighted_residuals) const;
  /// The column that the weights of that vector turn into M x.
  [[nodiscard]] const Column& direction(Index marker) const {
    return regression.projected ? projected.columns().all[marker]
                                : regression.markers.column(marker);
  }

  const Regression& regression;
  Index fold;
  /// One vector: the diagonal of M, or ones where M is a projection.
  Vectors weights;
  Index unweighted = 0;
  /// P x for each marker, where M is a projection.
  Vectors projected;
  /// x' M x for each marker.
  std::vector<float> information;
  /// The rank of M.
  double degrees = 0;
};

}  // namespace sparsegs::mixture
