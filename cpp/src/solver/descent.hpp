#pragma once

#include "solver/curvature.hpp"
#include "solver/penalty.hpp"
#include "sparsegs/solver.hpp"

namespace sparsegs {

/// The orthant-wise quasi-Newton solver. The caller evaluates the smooth function, so that several
/// descents can share one pass over the data:
///
///     while (!descent.finished()) descent.advance(value and gradient at descent.point());
class Descent {
 public:
  /// `step_length` is that of an earlier descent on a like problem, or 0.
  Descent(Vector start, Penalty penalty, SolverOptions options, double step_length = 0);

  bool finished() const { return finished_; }
  /// Where to evaluate next or, once finished, the result.
  const Vector& point() const { return finished_ ? current_.point : trial_.point; }
  void advance(double smooth_value, const Vector& smooth_gradient);

  double step_length() const { return curvature_.step_length(); }
  const SolverSummary& summary() const { return summary_; }

 private:
  struct State {
    Vector point;
    double objective = 0;
    Vector gradient;  // of the smooth part and the l2 term
    Vector slopes;
  };

  void accept();
  void choose_direction();
  void backtrack(double predicted, double actual);
  void place_trial();
  void finish(StopReason reason);

  Penalty penalty_;
  SolverOptions options_;
  Mask cornered_;
  Curvature curvature_;
  State current_;
  State trial_;
  Vector subgradient_;
  Vector direction_;
  double step_ = 1;
  int backtracks_ = 0;
  bool finished_ = false;
  SolverSummary summary_;
};

}  // namespace sparsegs
