#include "solver/descent.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <string>
#include <utility>

namespace sparsegs {
namespace {

constexpr int kMaxBacktracks = 20;
// Single iterations gain unevenly, so progress is judged over a few.
constexpr int kProgressWindow = 5;

}  // namespace

Descent::Descent(Vector start, Penalty penalty, SolverOptions options, double step_length)
    : penalty_(std::move(penalty)),
      options_(std::move(options)),
      cornered_(penalty_.cornered()),
      curvature_(options_.memory) {
  trial_.point = std::move(start);
  curvature_.set_step_length(step_length);
}

void Descent::advance(double smooth_value, const Vector& smooth_gradient) {
  ++summary_.evaluations;
  trial_.objective = smooth_value + penalty_.value(trial_.point);
  trial_.gradient = smooth_gradient + 2 * penalty_.l2.cwiseProduct(trial_.point);
  trial_.slopes = penalty_.slopes(trial_.point, trial_.gradient);
  const bool finite = std::isfinite(trial_.objective) && trial_.gradient.allFinite();
  if (summary_.history.empty()) {
    if (!finite) throw std::invalid_argument("the objective is not finite at the starting point");
    accept();
    return;
  }

  Vector step = trial_.point - current_.point;
  // No cornered parameter crosses zero in a step, so each has one sign throughout. The plain L1
  // slopes cancel from the difference, which leaves the curvature of the smooth part and the sets.
  const Vector signs = (trial_.point + current_.point).cwiseSign();
  Vector change =
      trial_.gradient - current_.gradient + (trial_.slopes - current_.slopes).cwiseProduct(signs);
  const double predicted = subgradient_.dot(step);
  double actual = trial_.objective - current_.objective;
  if (std::abs(actual) < options_.objective_precision * std::abs(current_.objective)) {
    actual = predicted + change.dot(step) / 2;  // the trapezoid rule, exact for a quadratic
    trial_.objective = current_.objective + actual;
  }
  if (finite && predicted < 0 && actual <= options_.sufficient_decrease * predicted) {
    curvature_.add(std::move(step), std::move(change));
    accept();
  } else {
    backtrack(predicted, actual);
  }
}

void Descent::accept() {
  std::swap(current_, trial_);
  subgradient_ = minimum_norm_subgradient(current_.point, current_.gradient, current_.slopes);
  std::vector<double>& history = summary_.history;
  history.push_back(current_.objective);
  summary_.subgradient = subgradient_.size() > 0 ? subgradient_.lpNorm<Eigen::Infinity>() : 0;

  const int number = static_cast<int>(history.size()) - 1;
  const bool stalled =
      number >= kProgressWindow &&
      history[number - kProgressWindow] - history[number] <=
          kProgressWindow * options_.progress_tolerance * std::abs(history[number]);
  if (number > 0 && options_.callback &&
      !options_.callback({number, current_.objective, summary_.subgradient})) {
    finish(StopReason::kCallback);
  } else if (summary_.subgradient <= options_.subgradient_tolerance) {
    finish(StopReason::kSubgradient);
  } else if (stalled) {
    finish(StopReason::kNoProgress);
  } else if (number >= options_.max_iterations) {
    finish(StopReason::kIterationLimit);
  } else {
    choose_direction();
  }
}

void Descent::choose_direction() {
  if (curvature_.step_length() == 0) {
    // Nothing is known of the curvature yet: take the step that would gain a hundredth of the
    // objective, but no longer than 1.
    const double norm = subgradient_.norm();
    const double length = current_.objective != 0 ? 0.01 * std::abs(current_.objective) / norm : 1;
    curvature_.set_step_length(std::min(length, 1.0) / norm);
  }
  const Vector working = (current_.point.array() != 0 || !cornered_).cast<double>();
  direction_ = curvature_.direction(subgradient_, working);
  penalty_.collapse_groups(current_.point, current_.gradient, curvature_.step_length(), direction_);
  step_ = 1;
  backtracks_ = 0;
  place_trial();
}

void Descent::backtrack(double predicted, double actual) {
  if (++backtracks_ <= kMaxBacktracks) {
    // The minimum of the parabola through what is known, kept from either extreme.
    const double share = -predicted / (2 * (actual - predicted));
    step_ *= std::isfinite(share) && predicted < 0 ? std::clamp(share, 0.1, 0.5) : 0.1;
    place_trial();
  } else if (!curvature_.empty()) {
    curvature_.clear();
    choose_direction();
  } else {
    finish(StopReason::kNoProgress);
  }
}

// The orthant projection: a parameter that would cross zero lands on it.
void Descent::place_trial() {
  trial_.point = current_.point + step_ * direction_;
  for (Index r = 0; r < trial_.point.size(); ++r) {
    if (cornered_[r] && trial_.point[r] * current_.point[r] < 0) trial_.point[r] = 0;
  }
}

void Descent::finish(StopReason reason) {
  finished_ = true;
  summary_.stop_reason = reason;
}

const char* describe(StopReason reason) {
  constexpr const char* kNames[] = {"subgradient", "no progress", "iteration limit", "callback"};
  return kNames[static_cast<int>(reason)];
}

SolverSummary minimize_l1(const SmoothFunction& smooth, const std::vector<double>& l1,
                          std::vector<double>& parameters, const SolverOptions& options) {
  if (l1.size() != parameters.size()) {
    throw std::invalid_argument("expected " + std::to_string(parameters.size()) +
                                " penalties, one a parameter, got " + std::to_string(l1.size()));
  }
  const auto size = static_cast<Index>(parameters.size());
  Penalty penalty{Vector::Map(l1.data(), size), Vector::Zero(size), {}, {}};
  if (!penalty.l1.allFinite() || (penalty.l1.array() < 0).any()) {
    throw std::invalid_argument("penalties must be finite and not negative");
  }
  if (options.memory < 1) throw std::invalid_argument("memory must be at least 1");
  Descent descent(Vector::Map(parameters.data(), size), std::move(penalty), options);
  Vector gradient(size);
  while (!descent.finished()) {
    const double value = smooth(descent.point().data(), gradient.data());
    descent.advance(value, gradient);
  }
  Vector::Map(parameters.data(), size) = descent.point();
  return descent.summary();
}

}  // namespace sparsegs
