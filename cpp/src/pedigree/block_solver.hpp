#pragma once

#include <cstdint>
#include <vector>

#include "pedigree/elimination.hpp"

namespace sparsegs {

/// Solves equations whose matrix is a diagonal block of the inverse of A.
///
/// Where a factorisation fills in little, it is exact. Otherwise only the unknowns with few links
/// are eliminated, and conjugate gradients solve for the rest, the core, with an incomplete
/// factorisation as their preconditioner.
class BlockSolver {
 public:
  /// Takes both triangles of the block, with parents before their offspring.
  BlockSolver(const SparseRows& block, const Execution& execution);

  /// Replaces right-hand sides by solutions: a row of `columns` numbers for each unknown. Returns
  /// the most iterations that a column took, which is 0 if the factorisation is exact.
  Index solve(double* values, Index columns, const Execution& execution) const;

  [[nodiscard]] Index size() const { return static_cast<Index>(order_.size()); }

 private:
  template <Index Width>
  Index solve_strips(double* values, Index columns, const Workers& workers) const;

  /// The unknowns in the order of elimination, which numbers them in the other members.
  std::vector<std::int32_t> order_;
  /// The exact steps, which leave the core.
  Steps outer_;
  /// The core's entries above its diagonal, and that diagonal. Its numbers start again from 0.
  SparseRows core_{{0}, {}, {}};
  std::vector<double> core_diagonal_;
  /// The factor of the core, which is incomplete unless `exact_`.
  Steps inner_;
  bool exact_ = false;
};

}  // namespace sparsegs
