#pragma once

#include <vector>

#include "workers.hpp"

namespace sparsegs::grm {

/// height * exp(rate (G_ij - G_ii / 2 - G_jj / 2)) or, with a rate of 0, height * G_ij.
struct KernelTerm {
  double rate;
  double height;
};

/// A row-major block of relationships G, and its individuals' relationships with themselves.
template <class Real>
struct Relationships {
  const Real* block;
  std::vector<Real> row_diagonal;
  std::vector<Real> column_diagonal;
};

/// Writes the sum of the terms, in the shape of the block. With `curved_only`, each term is less
/// its part that is linear in G_ij.
template <class Real>
void sum_kernels(const Relationships<Real>& relationships, const std::vector<KernelTerm>& terms,
                 bool curved_only, Real* out, const Workers& workers);

}  // namespace sparsegs::grm
