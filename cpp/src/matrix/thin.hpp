#pragma once

#include <vector>

#include "workers.hpp"

// Products of a row-major matrix, read in place, with a few vectors. All arguments are row-major.
namespace sparsegs {

struct RowMajor {
  const float* values;
  Index rows;
  Index columns;
};

/// matrix * right
std::vector<double> thin_times(RowMajor matrix, RowMajor right, const Workers& workers);

/// matrix' * right
std::vector<double> thin_transpose_times(RowMajor matrix, RowMajor right, const Workers& workers);

}  // namespace sparsegs
