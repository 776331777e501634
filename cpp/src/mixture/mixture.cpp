#include "sparsegs/mixture.hpp"

#include <algorithm>
#include <cmath>
#include <deque>

#include "loss/units.hpp"
#include "mixture/chain.hpp"
#include "tuning/arguments.hpp"

namespace sparsegs {
namespace {

using mixture::Chain;
using mixture::Prior;
using mixture::Regression;
using mixture::Shares;
using mixture::Totals;
using mixture::TrainingSet;

// Sampling goes in stages, each a quarter as long as all before it, and may stop after any of them.
constexpr int kShortestStage = 10;
constexpr int kDrawsPerStage = 8;
// Chains that start alike also agree while they are both still far from the posterior.
constexpr int kFewestSweeps = 50;
// The share of the sweeps, at least, that is discarded as burn-in.
constexpr double kBurnIn = 0.15;

// The first sweeps of a chain of this length, which are discarded.
int burn_in(int sweeps) {
  return std::max(static_cast<int>(std::ceil(kBurnIn * sweeps)),
                  std::min(mixture::kSettlingSweeps, sweeps / 2));
}

// What the chains found in some successive sweeps.
struct Stage {
  int first_sweep = 0;
  // One a chain.
  std::vector<Totals> totals;
  std::vector<Eigen::VectorXf> draws;
  double genetic_variance = 0;
};

Stage run_stage(std::vector<Chain>& chains, int first_sweep, int sweeps,
                const Regression& regression, const Workers& workers) {
  const Index markers = regression.markers.markers();
  // Drawing an effect takes as long as the products of some hundreds of samples.
  const auto sweep_cost = static_cast<double>((regression.samples() + 500) * markers);
  // The calling thread can poll only between calls once its own chain is done, so they are short.
  const int longest_call = static_cast<int>(std::clamp<double>(2e9 / sweep_cost, 1, sweeps));
  const int spacing = (sweeps + kDrawsPerStage - 1) / kDrawsPerStage;
  Stage stage{first_sweep, std::vector<Totals>(chains.size(), Totals(markers)), {}};
  stage.draws.resize(sweeps / spacing * chains.size());
  for (int done = 0; done < sweeps; done += longest_call) {
    workers.run(length(chains), sweep_cost * longest_call, [&](Index c) {
      for (int sweep = done + 1; sweep <= std::min(sweeps, done + longest_call); ++sweep) {
        chains[c].sweep(stage.totals[c], workers);
        if (sweep % spacing == 0)
          stage.draws[(sweep / spacing - 1) * length(chains) + c] = chains[c].effects();
      }
    });
  }
  return stage;
}

double variance(const Eigen::VectorXf& values, const Regression& regression) {
  const std::vector<double> copy(values.begin(), values.end());
  return std::pow(mean_and_deviation(copy, regression.weights).second, 2);
}

struct Posterior {
  explicit Posterior(Index markers) : totals(markers) {}

  // The stages after burn-in, and their sum over all chains.
  std::deque<Stage> stages;
  Totals totals;
  Eigen::VectorXf values;
  double genetic_variance = 0;
  double error = 0;
  int sweeps = 0;
};

// The chains are independent, so their disagreement measures the error of their average.
void appraise(Posterior& posterior, const std::vector<Chain>& chains, const Regression& regression,
              const Workers& workers) {
  const Index count = length(chains);
  const Index markers = regression.markers.markers();
  posterior.totals = Totals(markers);
  std::vector<Eigen::VectorXf> effects;
  for (Index c = 0; c < count; ++c) {
    Totals own(markers);
    for (const Stage& stage : posterior.stages) own += stage.totals[c];
    posterior.totals += own;
    effects.emplace_back(own.effects / own.sweeps);
  }
  for (const Chain& chain : chains) effects.push_back(chain.effects());
  const Vectors values = regression.values(effects, workers);
  const auto view = [&](Index k) { return FloatsView(values[k], regression.samples()); };
  posterior.values.setZero(regression.samples());
  for (Index c = 0; c < count; ++c) posterior.values += view(c) / count;
  double spread = 0;
  for (Index c = 0; c < count; ++c) {
    spread +=
        variance(view(c) - posterior.values, regression) / static_cast<double>(count * (count - 1));
    posterior.stages.back().genetic_variance +=
        variance(view(count + c), regression) / static_cast<double>(count);
  }
  posterior.genetic_variance = 0;
  for (const Stage& stage : posterior.stages) {
    posterior.genetic_variance +=
        stage.genetic_variance / static_cast<double>(posterior.stages.size());
  }
  posterior.error = spread > 0 ? spread / std::max(posterior.genetic_variance, spread) : 0;
}

Posterior sample(const TrainingSet& set, const Prior& prior, const MixtureOptions& options,
                 const Workers& workers) {
  std::vector<Chain> chains;
  chains.reserve(options.chains);
  for (Index c = 0; c < options.chains; ++c)
    chains.emplace_back(set, prior, Random(options.seed, 2 * c), workers);
  Posterior posterior(length(set.information));
  int& done = posterior.sweeps;
  while (done < options.max_sweeps &&
         (done < kFewestSweeps || posterior.error > options.tolerance)) {
    const int sweeps = std::min(std::max(kShortestStage, done / 4), options.max_sweeps - done);
    posterior.stages.push_back(run_stage(chains, done, sweeps, set.regression, workers));
    done += sweeps;
    if (options.progress) options.progress(done);
    while (posterior.stages.size() > 1 && posterior.stages.front().first_sweep < burn_in(done)) {
      posterior.stages.pop_front();
    }
    appraise(posterior, chains, set.regression, workers);
  }
  return posterior;
}

std::vector<double> scaled(const Eigen::VectorXf& values, double factor) {
  std::vector<double> result(values.begin(), values.end());
  for (double& value : result) value *= factor;
  return result;
}

// In the units of y, for one unit of each input.
std::vector<double> unscaled_effects(const Eigen::VectorXf& effects, const Regression& regression) {
  std::vector<double> result = scaled(effects, regression.response_scale);
  for (Index j = 0; j < length(result); ++j) {
    const double deviation = regression.moments.deviations[j];
    result[j] = deviation > 0 ? result[j] / deviation : 0;
  }
  return result;
}

MixtureSummary summarise(const Posterior& posterior, const Regression& regression) {
  const Totals& totals = posterior.totals;
  const double unit = regression.response_scale * regression.response_scale;
  MixtureSummary summary;
  summary.effects = unscaled_effects(totals.effects / totals.sweeps, regression);
  summary.means = regression.moments.means;
  summary.probabilities = scaled(totals.probabilities, 1.0 / totals.sweeps);
  for (Index j = 0; j < length(summary.probabilities); ++j) {
    if (regression.moments.deviations[j] == 0) summary.probabilities[j] = 0;
  }
  for (const Stage& stage : posterior.stages) {
    for (const Eigen::VectorXf& draw : stage.draws) {
      for (const double effect : unscaled_effects(draw, regression))
        summary.draws.push_back(static_cast<float>(effect));
    }
  }
  summary.values = scaled(posterior.values, regression.response_scale);
  Shares::Map(summary.shares.data()) = totals.shares / totals.sweeps;
  summary.genetic_variance = unit * posterior.genetic_variance;
  summary.residual_variance =
      unit * regression.weight_unit * totals.residual_variance / totals.sweeps;
  summary.sweeps = posterior.sweeps;
  summary.error = posterior.error;
  return summary;
}

// Writes the predictions that `effects` make of one fold's held-out records.
void predict_fold(const Regression& regression, Index fold, const Eigen::VectorXf& effects,
                  MixtureSummary& summary, const Workers& workers) {
  const Vectors values = regression.values({effects}, workers);
  const Vectors vectors(2, regression.samples());
  FloatsView(vectors[0], regression.samples()) =
      regression.y - FloatsView(values[0], regression.samples());
  Residuals residuals{fold, vectors[0], vectors[1], 0, {}};
  regression.loss->apply({&residuals}, workers);
  for (const Index i : regression.held_out[fold]) {
    summary.validation_values[i] = regression.response_scale * values[0][i];
    summary.validation_residuals[i] =
        regression.weights[i] > 0 ? regression.response_scale * vectors[0][i] : 0;
  }
}

// Each fold gets one chain, as long as those of the whole. Only as many as there are threads exist
// at a time, since a projection needs a copy of the markers for each.
void cross_validate(const Regression& regression, const Prior& prior, const MixtureOptions& options,
                    MixtureSummary& summary, const Workers& workers) {
  summary.validation_values.assign(regression.samples(), kMissing);
  summary.validation_residuals.assign(regression.samples(), kMissing);
  const int discarded = burn_in(summary.sweeps);
  for (Index first = 0; first < regression.whole(); first += workers.threads()) {
    std::deque<TrainingSet> sets;
    std::vector<Chain> chains;
    for (Index fold = first; fold < std::min<Index>(regression.whole(), first + workers.threads());
         ++fold) {
      chains.emplace_back(sets.emplace_back(regression, fold, workers), prior,
                          Random(options.seed, 2 * fold + 1), workers);
    }
    if (discarded > 0) run_stage(chains, 0, discarded, regression, workers);
    const Stage stage =
        run_stage(chains, discarded, summary.sweeps - discarded, regression, workers);
    for (Index c = 0; c < length(chains); ++c) {
      predict_fold(regression, first + c, stage.totals[c].effects / stage.totals[c].sweeps, summary,
                   workers);
    }
  }
}

}  // namespace

MixtureSummary fit_mixture(const Inputs& inputs, const Records& records,
                           const MixtureOptions& options) {
  check_arguments(inputs, records, options);
  const Workers workers(options.execution);
  const Regression regression(inputs, records, options, workers);
  MixtureSummary summary;
  Prior prior;
  {  // ends the life of the projected markers before the folds need theirs
    const TrainingSet whole(regression, regression.whole(), workers);
    prior = Prior(whole, options);
    summary = summarise(sample(whole, prior, options, workers), regression);
    summary.sizes = prior.sizes;
    summary.information = scaled(Eigen::VectorXf::Map(whole.information.data(), inputs.markers),
                                 regression.weight_unit);
    summary.converged = summary.sweeps >= kFewestSweeps && summary.error <= options.tolerance;
  }
  if (!options.folds.empty()) cross_validate(regression, prior, options, summary, workers);
  return summary;
}

}  // namespace sparsegs
