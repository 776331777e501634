#include "tuning/strategies.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

namespace sparsegs {
namespace {

// The budget for an output weight, in standard deviations of y. A neuron must bend to explain
// more than this, which is how interactions are found.
constexpr double kGainLimit = 0.6;
// The least that a layer's budgets add up to, so that a narrow one need not saturate.
constexpr double kLayerGain = 3;
// With so few inputs the shape of the function is the hard part, and second tries are cheap.
constexpr Index kFewInputs = 50;
constexpr Index kFewSamples = 2000;
// l2 / l1 on the second path that small data get. It spreads the weights over many markers, which
// suits polygenic traits and relationship inputs.
constexpr double kRidgeRatio = 1000;
constexpr Index kRidgeValues = 5'000'000;

bool has_few_inputs(const Problem& problem) {
  return problem.branches.front().matrix.markers() <= kFewInputs;
}

// The budget or, without one, where L1 on links and on output weights would balance for effects of
// unit size.
double opening_gain(const Problem& problem) {
  const ScaledBranch& branch = problem.branches.front();
  if (problem.limit_gain) {
    if (branch.hidden.empty()) return kGainLimit;
    const Index narrowest = *std::min_element(branch.hidden.begin(), branch.hidden.end());
    return std::max(kGainLimit, kLayerGain / static_cast<double>(narrowest));
  }
  const auto units = Eigen::ArrayXd::Map(branch.weight_units.data(), length(branch.weight_units));
  const double ratio = units.mean() * branch.layer_penalties.front() /
                       (problem.output_unit * branch.layer_penalties.back());
  return std::isnan(ratio) ? 1 : std::clamp(std::sqrt(ratio), 0.5, 30.0);
}

// A strong ridge is for many small additive effects. With more gain, one neuron can carry them all
// where tanh is nearly straight.
double ridge_gain(double l1, double l2) { return l2 > 0 ? std::clamp(l2 / l1 / 100, 1.0, 5.0) : 1; }

Penalties penalties_at(const Problem& problem, const FitOptions& options, double l1, double l2) {
  const double gain = problem.limit_gain ? opening_gain(problem) * ridge_gain(l1, l2) : 0;
  return {&problem, l1, l2, options.group_share, gain};
}

Penalties given_penalties(const Problem& problem, const FitOptions& options) {
  return penalties_at(problem, options, options.l1.value_or(0) / problem.objective_unit,
                      options.l2.value_or(0) / problem.objective_unit);
}

// Each row's weighted squared error when it is held out, added up over the repeats.
Eigen::ArrayXd held_out_errors(const Problem& problem, const std::vector<Solution>& solutions) {
  Eigen::ArrayXd squares = Eigen::ArrayXd::Zero(problem.samples());
  for (Index fold = 0; fold < length(problem.held_out); ++fold) {
    const Rows& rows = problem.held_out[fold];
    for (Index v = 0; v < length(rows); ++v) {
      squares[rows[v]] += problem.weights[rows[v]] * std::pow(solutions[fold].errors[v], 2);
    }
  }
  return squares;
}

// Whether the validation error is below the rival's by more than so many standard errors.
bool beats(const Problem& problem, const Outcome& outcome, const Outcome& rival, double errors) {
  const Eigen::ArrayXd gains =
      held_out_errors(problem, rival.solutions) - held_out_errors(problem, outcome.solutions);
  return gains.sum() > errors * (gains - gains.mean()).matrix().norm();
}

PathStep report(const Path& path, const Penalties& penalties, const FitOptions& options) {
  const Problem& problem = *penalties.problem;
  const Index count = length(path.solutions());
  double held_out = 0;
  double loss = 0;
  Index nonzero = 0;
  for (Index i = 0; i < count; ++i) {
    held_out += problem.held_out_weight(i % length(problem.held_out));
    loss += path.solutions()[i].loss;
    nonzero += (flatten(path.solutions()[i].weights).array() != 0).count();
  }
  const double variance = problem.response_scale * problem.response_scale;
  const PathStep step{
      penalties.l1 * problem.objective_unit,
      held_out > 0 ? variance * (held_out_errors(problem, path.solutions()).sum() / held_out)
                   : kMissing,
      variance * (loss / (static_cast<double>(count * problem.samples()) - held_out)),
      static_cast<double>(nonzero) / static_cast<double>(count)};
  if (options.progress) options.progress(step);
  return step;
}

Index mean_link_count(const Path& path) {
  Index count = 0;
  for (const Solution& solution : path.solutions()) {
    for_each_parameter(solution.weights, [&](const Place& place, double) {
      count += place.role == Role::kLink ? 1 : 0;
    });
  }
  return count / length(path.solutions());
}

Outcome follow_path(const Problem& problem, const FitOptions& options, double ridge_ratio,
                    const Workers& workers) {
  Penalties penalties = given_penalties(problem, options);
  // A ridge would copy every marker to every open neuron, at great cost and for no gain.
  const Opening opening = {opening_gain(problem) * ridge_gain(1, ridge_ratio), ridge_ratio > 0};
  Path path(problem, options, nullptr, opening, workers);
  penalties.l1 = path.entry_strength(penalties);
  const PathStep first = report(path, penalties, options);
  Outcome outcome{path.solutions(), first.l1, options.l2.value_or(0), {first}};
  if (!(first.validation_error > 0)) return outcome;
  Outcome empty = outcome;

  // Solving more exactly than this changes no prediction noticeably. Under a ridge, the last
  // iterations only trade weight among correlated inputs.
  const double progress = std::max(options.tolerance, ridge_ratio > 0 ? 4e-4 : 1e-4);
  const Effort usual{options.max_iterations, progress, 0.1, 2};
  // While the validation error falls fast, a step is only the start of the next one. With few
  // samples the error is too noisy to tell, and any step may be the best.
  const Effort hasty{usual.max_iterations, 2 * usual.progress, usual.excess, 1};
  const double lowest = 1e-5 * penalties.l1;
  double best = first.validation_error;
  bool far_from_best = false;
  for (int past_best = 0; penalties.l1 > lowest;) {
    const double l1 = penalties.l1 * (far_from_best ? 0.65 : 0.8);
    penalties =
        penalties_at(problem, options, l1, ridge_ratio > 0 ? ridge_ratio * l1 : penalties.l2);
    const bool hurry = far_from_best && problem.samples() > kFewSamples;
    const Effort& effort = hurry ? hasty : usual;
    path.move_to(penalties, effort, !hurry && !has_few_inputs(problem) && ridge_ratio == 0);
    if (has_few_inputs(problem)) path.try_reseeding(penalties, effort);
    const PathStep& step = outcome.path.emplace_back(report(path, penalties, options));
    far_from_best = step.validation_error < 0.99 * best && !has_few_inputs(problem);
    past_best = step.validation_error < (1 - 2e-4) * best ? 0 : past_best + 1;
    if (step.validation_error < best) {
      best = step.validation_error;
      outcome.solutions = path.solutions();
      outcome.l1 = step.l1;
      outcome.l2 = penalties.l2 * problem.objective_unit;
    }
    // A small network's error may yet fall, when an interaction comes within its reach.
    if (past_best >= (mean_link_count(path) > kFewInputs ? 2 : 10)) break;
  }
  empty.path = outcome.path;
  return std::move(beats(problem, outcome, empty, options.required_evidence) ? outcome : empty);
}

// The empty network is always a local minimum. A few rough steps with limited gain lead away from
// it, to the markers that matter. With few inputs they go well past the target, since a deep
// network pays for its upper layers only once it has the function's shape.
void approach(Path& path, const Penalties& target, const FitOptions& options, int attempt) {
  const bool few_inputs = has_few_inputs(*target.problem);
  const Effort effort{std::min(options.max_iterations, few_inputs ? 100 : 20),
                      few_inputs ? 1e-4 : 1e-3, 1, 1};
  Penalties penalties = target;
  penalties.gain_limit = opening_gain(*target.problem);
  penalties.l1 = path.entry_strength(penalties);
  for (int step = 0; step < (few_inputs ? 16 : 8) + attempt; ++step) {
    penalties.l1 /= 2;
    path.move_to(penalties, effort, true);
    report(path, penalties, options);
    if (penalties.l1 <= target.l1 * (few_inputs ? 0.02 : 2) / (1 << attempt)) break;
  }
}

// Minimises the objective from where the path stands.
void descend(Path& path, const Penalties& target, const FitOptions& options) {
  if (!target.problem->limit_gain) path.stop_opening();
  const Effort effort{options.max_iterations, options.tolerance, 1e-3, options.max_iterations + 1};
  path.move_to(target, effort, false);
  report(path, target, options);
  for (int round = 0, failures = 0; round < 20 && failures < 2; ++round) {
    failures += path.try_reseeding(target, effort) ? 0 : 1;
  }
}

// A deep network can collapse on its way to the target. It then gets further attempts, each of
// which goes further before it turns back.
std::vector<Solution> descend_from_empty(const Penalties& target, FitOptions options,
                                         const Workers& workers) {
  constexpr int kAttempts = 4;
  std::vector<Solution> best;
  const auto empty = [](const Solution& found) { return flatten(found.weights).isZero(0); };
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    Path path(*target.problem, options, nullptr, {opening_gain(*target.problem)}, workers);
    if (attempt == 0) {
      best = path.solutions();
      for (Solution& start : best) start.summary.history = {start.objective(target)};
    }
    const bool promising = path.entry_strength(target) > target.l1;
    approach(path, target, options, attempt);
    descend(path, target, options);
    for (Index i = 0; i < length(best); ++i) {
      const Solution& found = path.solutions()[i];
      if (found.objective(target) < best[i].objective(target)) best[i] = found;
    }
    if (!promising || std::none_of(best.begin(), best.end(), empty)) break;
    options.seed = scramble(options.seed + 1);
  }
  return best;
}

}  // namespace

Outcome tune_l1(const Problem& problem, const FitOptions& options, const Workers& workers) {
  Outcome sparse = follow_path(problem, options, 0, workers);
  const Index values = problem.samples() * problem.branches.front().matrix.markers();
  if (options.l2 || has_few_inputs(problem) || problem.samples() > kFewSamples ||
      values > kRidgeValues) {
    return sparse;
  }
  // Most traits are polygenic, so the sparser networks must win by a standard error.
  Outcome diffuse = follow_path(problem, options, kRidgeRatio, workers);
  return std::move(beats(problem, sparse, diffuse, 1) ? sparse : diffuse);
}

Outcome fit_given_l1(const Problem& problem, const FitOptions& options, const Workers& workers) {
  const Penalties target = given_penalties(problem, options);
  Weights start;
  for (Index b = 0; options.warm_start && b < length(problem.branches); ++b) {
    start.push_back(
        problem.branches[b].rescale(options.warm_start->branches[b], problem.response_scale));
  }
  std::vector<Solution> best;
  if (flatten(start).isZero(0)) {
    best = descend_from_empty(target, options, workers);
  } else {
    Path path(problem, options, &start, {opening_gain(problem)}, workers);
    descend(path, target, options);
    best = path.solutions();
  }
  return {best, options.l1.value_or(0), options.l2.value_or(0), {}};
}

}  // namespace sparsegs
