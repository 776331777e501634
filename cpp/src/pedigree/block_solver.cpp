#include "pedigree/block_solver.hpp"

#include <Eigen/Core>
#include <algorithm>
#include <limits>
#include <stdexcept>

namespace sparsegs {
namespace {

constexpr Index kNoLimit = std::numeric_limits<Index>::max() / 2;
/// On pedigrees of 10 to 100 generations, the time of a solve changes by under a third for 4 to 10
/// links, and for multipliers from 0.005 to 0.05.
constexpr Index kFewLinks = 8;
constexpr double kSmallestMultiplier = 0.02;
/// New links that the attempt at an exact factor of the core may make: a few hundredths of a
/// second.
constexpr Index kMostExactFill = 3'000'000;
/// Of the preconditioned residual, relative to that at the start.
constexpr double kTolerance = 1e-8;
constexpr Index kMostIterations = 5000;

template <Index Width>
using Lanes = Eigen::Array<double, Width, 1>;

Index size_of(const Steps& steps) { return static_cast<Index>(steps.pivots.size()); }

/// Each unknown's place in an order.
std::vector<std::int32_t> places_in(const std::vector<std::int32_t>& order) {
  std::vector<std::int32_t> places(order.size());
  for (std::size_t k = 0; k < order.size(); ++k) places[order[k]] = static_cast<std::int32_t>(k);
  return places;
}

void renumber(Steps& steps, const std::vector<std::int32_t>& places) {
  for (std::int32_t& column : steps.multipliers.columns) column = places[column];
}

template <class Row>
void forward(const Steps& steps, Row* x) {
  const SparseRows& matrix = steps.multipliers;
  for (Index i = 0; i < size_of(steps); ++i) {
    const Row own = x[i];
    for (std::int64_t k = matrix.starts[i]; k < matrix.starts[i + 1]; ++k)
      x[matrix.columns[k]] -= matrix.values[k] * own;
    x[i] = own * (1 / steps.pivots[i]);
  }
}

template <class Row>
void backward(const Steps& steps, Row* x) {
  const SparseRows& matrix = steps.multipliers;
  for (Index i = size_of(steps) - 1; i >= 0; --i) {
    Row own = x[i];
    for (std::int64_t k = matrix.starts[i]; k < matrix.starts[i + 1]; ++k)
      own -= matrix.values[k] * x[matrix.columns[k]];
    x[i] = own;
  }
}

/// Sets `product` to M x, from M's diagonal and upper triangle, and returns x'M x.
template <class Row>
Row multiply(const SparseRows& upper, const std::vector<double>& diagonal,
             const std::vector<Row>& x, std::vector<Row>& product) {
  Row form = Row::Zero();
  std::fill(product.begin(), product.end(), Row::Zero());
  for (std::size_t i = 0; i < x.size(); ++i) {
    const Row& own = x[i];
    Row sum = product[i] + diagonal[i] * own;
    for (std::int64_t k = upper.starts[i]; k < upper.starts[i + 1]; ++k) {
      sum += upper.values[k] * x[upper.columns[k]];
      product[upper.columns[k]] += upper.values[k] * own;
    }
    product[i] = sum;
    form += sum * own;
  }
  return form;
}

/// Conjugate gradients in each lane. `x` comes in as the right-hand side. Returns the iterations.
template <class Row>
Index iterate(const SparseRows& upper, const std::vector<double>& diagonal,
              const Steps& preconditioner, Row* x, const Workers& workers) {
  const std::size_t size = diagonal.size();
  std::vector<Row> residual(x, x + size);
  std::vector<Row> direction(size, Row::Zero());
  std::vector<Row> work = residual;
  std::fill_n(x, size, Row::Zero());
  Row goal;
  Row previous = Row::Ones();
  for (Index iteration = 0; iteration < kMostIterations; ++iteration) {
    workers.poll();
    forward(preconditioner, work.data());
    Row norm = Row::Zero();
    for (std::size_t i = 0; i < size; ++i) norm += work[i].square() * preconditioner.pivots[i];
    if (iteration == 0) goal = kTolerance * kTolerance * norm;
    const Eigen::Array<bool, Row::RowsAtCompileTime, 1> active = norm > goal;
    if (!active.any()) return iteration;
    backward(preconditioner, work.data());
    const Row turn = active.select(norm / previous, 0);
    for (std::size_t i = 0; i < size; ++i) direction[i] = work[i] + turn * direction[i];
    const Row curvature = multiply(upper, diagonal, direction, work);
    const Row length = active.select(norm / curvature, 0);
    for (std::size_t i = 0; i < size; ++i) {
      x[i] += length * direction[i];
      residual[i] -= length * work[i];
      work[i] = residual[i];
    }
    previous = norm;
  }
  throw std::runtime_error("the equations of the ungenotyped ancestors did not converge");
}

}  // namespace

BlockSolver::BlockSolver(const SparseRows& block, const Execution& execution) {
  const Workers workers(execution);
  Elimination elimination(block);
  outer_ = elimination.eliminate({kFewLinks, kNoLimit, 0}, workers);
  const std::vector<std::int32_t> left = elimination.remaining();
  const SparseRows core = elimination.complement();

  // The iterations pass over the core some thirty times, so an exact factor may be much larger.
  const Index fill = std::min(kMostExactFill, 300 * static_cast<Index>(core.values.size()));
  elimination = Elimination(core);
  inner_ = elimination.eliminate({kNoLimit, fill, 0}, workers);
  exact_ = elimination.remaining().empty();
  if (!exact_) {
    elimination = Elimination(core);
    inner_ = elimination.eliminate({kNoLimit, kNoLimit, kSmallestMultiplier}, workers);
  }

  const std::vector<std::int32_t> places = places_in(inner_.order);
  order_ = outer_.order;
  for (const std::int32_t row : inner_.order) {
    order_.push_back(left[row]);
    for (std::int64_t k = core.starts[row]; k < core.starts[row + 1]; ++k) {
      if (core.columns[k] == row) core_diagonal_.push_back(core.values[k]);
      if (places[core.columns[k]] <= places[row]) continue;
      core_.columns.push_back(places[core.columns[k]]);
      core_.values.push_back(core.values[k]);
    }
    core_.starts.push_back(static_cast<std::int64_t>(core_.columns.size()));
  }
  renumber(inner_, places);
  renumber(outer_, places_in(order_));
}

Index BlockSolver::solve(double* values, Index columns, const Execution& execution) const {
  const Workers workers(execution);
  if (columns <= 2) return solve_strips<1>(values, columns, workers);
  if (columns <= 12) return solve_strips<4>(values, columns, workers);
  return solve_strips<8>(values, columns, workers);
}

template <Index Width>
Index BlockSolver::solve_strips(double* values, Index columns, const Workers& workers) const {
  std::vector<Index> iterations(columns + 1);
  const std::size_t entries = outer_.multipliers.values.size() + 30 * core_.values.size();
  const double operations = 10.0 * static_cast<double>(entries * columns);
  workers.run_ranges(columns, Width, operations, [&](Index first, Index end) {
    std::vector<Lanes<Width>> x(size(), Lanes<Width>::Zero());
    for (Index i = 0; i < size(); ++i)
      for (Index k = first; k < end; ++k) x[i][k - first] = values[order_[i] * columns + k];
    forward(outer_, x.data());
    Lanes<Width>* core = x.data() + size_of(outer_);
    if (exact_) {
      forward(inner_, core);
      backward(inner_, core);
    } else {
      iterations[first] = iterate(core_, core_diagonal_, inner_, core, workers);
    }
    backward(outer_, x.data());
    for (Index i = 0; i < size(); ++i)
      for (Index k = first; k < end; ++k) values[order_[i] * columns + k] = x[i][k - first];
  });
  return *std::max_element(iterations.begin(), iterations.end());
}

}  // namespace sparsegs
