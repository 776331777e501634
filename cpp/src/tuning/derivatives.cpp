#include "tuning/derivatives.hpp"

#include <algorithm>
#include <stdexcept>

#include "network/branch.hpp"
#include "network/propagation.hpp"
#include "solver/penalty.hpp"

namespace sparsegs {

Derivatives derivatives(const Inputs& inputs, const Branch& branch,
                        const std::vector<double>& signal, double l1, Precision precision) {
  check_branch(branch, inputs.markers);
  if (length(signal) != inputs.samples) throw std::invalid_argument("expected one signal a sample");
  const Workers workers({});
  const Matrix matrix(inputs, {},
                      {moments(inputs, {}, workers).means, std::vector<double>(inputs.markers, 0),
                       std::vector<double>(inputs.markers, 1)},
                      workers);
  const Weights weights = {BranchWeights(branch)};
  const Vector point = flatten(weights);
  const Eigen::VectorXf parameters = point.cast<float>();

  const Vectors vectors(2, inputs.samples);
  std::transform(signal.begin(), signal.end(), vectors[1],
                 [](double s) { return static_cast<float>(s); });
  Propagation propagation(matrix, weights[0].hidden(), precision);
  propagation.prepare(weights[0], false);
  Vector gradient = Vector::Zero(point.size());
  for (Index begin = 0; begin < inputs.samples; begin += kSampleBlock) {
    const Index end = std::min(padded(inputs.samples), begin + kSampleBlock);
    propagation.forward(parameters.data(), vectors[0], begin, end);
    propagation.backward(parameters.data(), vectors[1], gradient.data(), begin, end);
  }
  const Vector subgradient =
      minimum_norm_subgradient(point, gradient, Vector::Constant(point.size(), l1));
  return {{vectors[0], vectors[0] + inputs.samples},
          {gradient.begin(), gradient.end()},
          {subgradient.begin(), subgradient.end()}};
}

}  // namespace sparsegs
