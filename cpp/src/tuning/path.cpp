#include "tuning/path.hpp"

#include <algorithm>
#include <utility>

#include "tuning/screening.hpp"
#include "tuning/seeding.hpp"

namespace sparsegs {
namespace {

// The networks run in single precision. These are the sizes of its noise in the loss, relative,
// and in the gradient.
constexpr double kLossPrecision = 2e-6;
double gradient_noise(const Problem& problem) {
  return 2e-7 * static_cast<double>(problem.samples());
}

void append(SolverSummary& total, const SolverSummary& part) {
  total.history.insert(total.history.end(), part.history.begin() + (total.history.empty() ? 0 : 1),
                       part.history.end());
  total.evaluations += part.evaluations;
  total.stop_reason = part.stop_reason;
  total.subgradient = part.subgradient;
}

}  // namespace

Path::Path(const Problem& problem, const FitOptions& options, const Weights* start, Opening opening,
           const Workers& workers)
    : problem_(problem), workers_(workers), opening_(opening) {
  const Index folds = length(problem.held_out);
  const Index count = std::max<Index>(folds, options.starts);
  learners_.reserve(count);
  for (Index i = 0; i < count; ++i) {
    all_.push_back(&learners_.emplace_back(problem, i % folds, Random(options.seed, i + 1)));
    if (start != nullptr) learners_.back().weights = *start;
  }
  solutions_.resize(count);
  take_stock(all_);
}

double Path::entry_strength(const Penalties& penalties) const {
  double largest = 0;
  for (const Learner& learner : learners_) {
    largest = std::max(largest, sparsegs::entry_strength(learner, penalties));
  }
  return largest;
}

void Path::move_to(const Penalties& penalties, const Effort& effort, bool with_seeds) {
  const auto prepare = [&](Learner& learner) {
    admit_violators(learner, penalties, 0, gradient_noise(problem_));
    if (with_seeds) seed_features(learner, penalties, false);
    return true;
  };
  settle(select(all_, prepare), penalties, effort);
}

bool Path::try_reseeding(const Penalties& penalties, const Effort& effort) {
  const std::vector<Solution> before = solutions_;
  const Learners seeded =
      select(all_, [&](Learner& learner) { return seed_features(learner, penalties, true); });
  settle(seeded, penalties, effort);
  bool improved = false;
  Learners worse;
  for (Learner* learner : seeded) {
    const Solution& earlier = before[learner - learners_.data()];
    const double share = solution(learner).objective(penalties) / earlier.objective(penalties);
    improved = improved || share < 0.999;
    if (share < 1) continue;
    solution(learner) = earlier;
    learner->weights = earlier.weights;
    worse.push_back(learner);
  }
  if (!worse.empty()) take_stock(worse);
  return improved;
}

Learners Path::select(Learners learners, const std::function<bool(Learner&)>& prepare) const {
  workers_.run(length(learners), 1e3 * static_cast<double>(problem_.samples()), [&](Index i) {
    if (!prepare(*learners[i])) learners[i] = nullptr;
  });
  learners.erase(std::remove(learners.begin(), learners.end(), nullptr), learners.end());
  return learners;
}

void Path::settle(Learners learners, const Penalties& penalties, const Effort& effort) {
  SolverOptions options;
  options.max_iterations = effort.max_iterations;
  options.progress_tolerance = effort.progress;
  options.subgradient_tolerance = gradient_noise(problem_);
  options.objective_precision = kLossPrecision;
  for (const Learner* learner : learners) solution(learner).summary = {};

  for (int round = 1; !learners.empty(); ++round) {
    for (Learner* learner : learners) {
      for (BranchWeights& branch : learner->weights) branch.remove_idle_neurons();
    }
    solve(learners, penalties, options, workers_);
    for (const Learner* learner : learners) append(solution(learner).summary, learner->summary);
    take_stock(learners);
    if (round == effort.max_rounds) break;
    learners = select(learners, [&](Learner& learner) {
      SolverSummary& summary = solution(&learner).summary;
      if (!admit_violators(learner, penalties, effort.excess, 10 * gradient_noise(problem_)))
        return false;
      if (length(summary.history) + round <= effort.max_iterations) return true;
      summary.stop_reason = StopReason::kIterationLimit;
      return false;
    });
  }
}

void Path::stop_opening() {
  opening_ = {};
  take_stock(all_);
}

// Records each network as it stands, and screens the markers for its next step.
void Path::take_stock(const Learners& learners) {
  for (Learner* learner : learners) {
    for (BranchWeights& branch : learner->weights) {
      branch.remove_zero_links();
      branch.remove_idle_neurons();
    }
  }
  evaluate(problem_, learners, workers_);
  Learners opened;
  for (Learner* learner : learners) {
    const Residuals& residuals = learner->residuals;
    Solution& kept = solution(learner);
    kept.weights = learner->weights;
    kept.effects = residuals.effects;
    kept.loss = residuals.loss;
    kept.errors.clear();
    for (const Index i : problem_.held_out[residuals.fold])
      kept.errors.push_back(residuals.values[i]);
    if (opening_.gain > 0 && open_neuron(*learner, opening_)) opened.push_back(learner);
  }
  if (!opened.empty()) evaluate(problem_, opened, workers_);
  screen(problem_, learners, workers_);
}

}  // namespace sparsegs
