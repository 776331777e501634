#pragma once

#include <cstdint>
#include <vector>

#include "sparsegs/pedigree.hpp"
#include "workers.hpp"

namespace sparsegs {

/// Steps of an LDL' factorisation. Step k has the unknown `order[k]` and its pivot, and in row k of
/// `multipliers` its links to the unknowns that were left, divided by the pivot.
struct Steps {
  std::vector<std::int32_t> order;
  std::vector<double> pivots;
  SparseRows multipliers{{0}, {}, {}};
};

/// A symmetric positive definite matrix from which unknowns are eliminated, those with the fewest
/// links first. New links are only appended, and summed when their unknown comes up, so a sire with
/// thousands of mates costs no more than any other unknown.
class Elimination {
 public:
  struct Limits {
    /// Elimination stops when every unknown has more links than this.
    Index links = 0;
    /// It also stops after making this many new links.
    Index fill = 0;
    /// Above 0, multipliers smaller than this are dropped, and all but the largest few. The steps
    /// are then only a preconditioner.
    double smallest = 0;
  };

  /// Takes both triangles.
  explicit Elimination(const SparseRows& matrix);

  Steps eliminate(const Limits& limits, const Workers& workers);

  /// The unknowns that are left, in ascending order.
  [[nodiscard]] std::vector<std::int32_t> remaining() const;

  /// The Schur complement of what was eliminated, numbered as `remaining` lists its unknowns.
  SparseRows complement();

 private:
  struct Link {
    std::int32_t other;
    double value;
  };

  void tidy(std::int32_t unknown);
  void drop_weak_links(std::int32_t unknown, double smallest);
  void step(std::int32_t unknown, Steps& steps);

  std::vector<std::vector<Link>> links_;
  std::vector<double> diagonal_;
  std::vector<std::uint8_t> eliminated_;
  std::vector<std::int32_t> places_;  ///< Scratch for `tidy`: -1 between calls.
};

}  // namespace sparsegs
