#pragma once

#include <vector>

#include "matrix/matrix.hpp"
#include "sparsegs/network.hpp"

namespace sparsegs {

/// What the fitting code computes for one branch, laid open for checks against a reference.
struct Derivatives {
  /// Without the output bias.
  std::vector<double> output;
  /// Of sum_i signal_i output_i, in the order of for_each_parameter, with every link present.
  std::vector<double> gradient;
  std::vector<double> subgradient;
};

Derivatives derivatives(const Inputs& inputs, const Branch& branch,
                        const std::vector<double>& signal, double l1, Precision precision);

}  // namespace sparsegs
