#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "sparsegs/execution.hpp"
#include "sparsegs/inputs.hpp"
#include "sparsegs/records.hpp"

namespace sparsegs {

/// A marker's effect is zero, or drawn from a normal distribution of small, medium or large ones.
inline constexpr int kMixtureParts = 4;

struct MixtureOptions {
  /// The variance that a small, a medium and a large effect are expected to explain, in ascending
  /// order, as multiples of the residual variance of an average record. By default they follow from
  /// the amount of data.
  std::optional<std::array<double, kMixtureParts - 1>> sizes;
  /// A guess at the share of the variance that the markers explain: the mean of a wide prior. With
  /// a projection that holds a polygenic background, it is the share that they add to that.
  double heritability = 0.3;
  /// At least two independent chains, which are averaged. Each runs on one thread.
  int chains = 2;
  /// Sampling ends once the variance of the Monte Carlo error of the genetic values is below this
  /// share of the genetic variance.
  double tolerance = 0.002;
  /// For each chain. Chains mix more slowly the more records there are, so this keeps the time
  /// linear in their number.
  int max_sweeps = 200;
  /// Each record's fold, counted from 0, or none. Every fold is predicted by one further chain. A
  /// record of fold -1 is never held out. `Records::individuals` plays no part.
  std::vector<std::int32_t> folds = {};
  /// The number of fixed effects, the intercept included, that a projection matrix absorbs.
  Index absorbed = 1;
  std::uint64_t seed = 0;
  /// Called now and then, on the calling thread, with the sweeps that each chain has made.
  std::function<void(int)> progress = {};
  Execution execution;
};

/// Posterior means, unless said otherwise. A sample's genetic value is the sum over the markers of
/// effects[j] * (x[j] - means[j]), to which a missing call adds nothing.
struct MixtureSummary {
  std::vector<double> effects;
  std::vector<double> means;
  /// For each marker, the probability that its effect is medium or large.
  std::vector<double> probabilities;
  /// For each marker, centred and scaled to unit variance: x' P x, or without a projection x' W x.
  std::vector<double> information;
  /// Draws of the effects from their posterior, as row-major draws x markers.
  std::vector<float> draws;
  /// The records' genetic values.
  std::vector<double> values;
  /// The share of the markers in each part of the mixture, and the sizes that were used.
  std::array<double, kMixtureParts> shares = {};
  std::array<double, kMixtureParts - 1> sizes = {};
  /// The variance of the genetic values among the records.
  double genetic_variance = 0;
  /// That of a record of weight 1; with a projection matrix P, the factor s in s^-1 P.
  double residual_variance = 0;
  /// With folds: each record's genetic value as the other folds predict it, and y less its whole
  /// prediction, as in FitSummary. Both are NaN in fold -1.
  std::vector<double> validation_values;
  std::vector<double> validation_residuals;
  /// The sweeps of each chain, and the Monte Carlo error that they left, in the units of
  /// `tolerance`.
  int sweeps = 0;
  double error = 0;
  /// False if `max_sweeps` ended the sampling.
  bool converged = true;
};

/// Regresses y on all markers at once by single-site Gibbs sampling, with a mixture of normal
/// distributions as the prior of their effects (BayesR; Erbe et al. 2012). Throws
/// std::invalid_argument for bad data or options. The same seed gives the same result at any thread
/// count.
MixtureSummary fit_mixture(const Inputs& inputs, const Records& records,
                           const MixtureOptions& options = {});

}  // namespace sparsegs
