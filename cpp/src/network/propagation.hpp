#pragma once

#include <vector>

#include "kernels/neurons.hpp"
#include "matrix/matrix.hpp"
#include "network/weights.hpp"

namespace sparsegs {

/// Forward and backward passes through one branch, a block of samples at a time. Different blocks
/// may run at once. `parameters` and `gradient` are the branch's part of the flat vector (see
/// for_each_parameter).
class Propagation {
 public:
  Propagation(const Matrix& inputs, const std::vector<Index>& hidden, Precision precision);

  /// Sets the links that the passes use; `shape` must keep them meanwhile. Neurons without any
  /// weight are passed over, since their gradients are all zero. Without `keep`, the backward pass
  /// works in the activations' memory, which is still in cache.
  void prepare(const BranchWeights& shape, bool keep);
  Index parameter_count() const { return parameter_count_; }

  /// Adds the branch's output to `output`.
  void forward(const float* parameters, float* output, Index begin, Index end) const;

  /// Adds to `gradient` the derivatives of sum_i signal_i output_i, after `forward`.
  void backward(const float* parameters, float* signal, double* gradient, Index begin,
                Index end) const;

  const Matrix::Picks& in_use(Index layer) const { return layers_[layer].in_use; }
  /// For those, from the latest passes if kept: the output, and the derivative by the summed input.
  const Vectors& activations(Index layer) const { return layers_[layer].activations; }
  const Vectors& deltas(Index layer) const { return layers_[layer].deltas; }

  const NeuronKernels& kernels() const { return *kernels_; }

 private:
  struct Layer {
    Vectors activations;
    Vectors deltas;
    Matrix::Picks in_use;
    /// Of the neurons in use.
    std::vector<float*> outputs;
    std::vector<float*> signals;
    /// Places among the parameters: the first bias, and the weights from the neurons in use to
    /// those above, row-major.
    Index biases = 0;
    std::vector<Index> outgoing;

    Columns columns(const Vectors& vectors) const {
      return {vectors.columns().all, in_use.data(), length(in_use)};
    }
  };

  // Rounding a vector costs as much as it saves on four markers.
  Precision precision_for(const Matrix::Picks& markers) const {
    return markers.size() > 4 ? precision_ : Precision::kSingle;
  }

  const Matrix* inputs_;
  Precision precision_;
  Products dense_;
  const NeuronKernels* kernels_;
  const BranchWeights* shape_ = nullptr;
  bool keep_ = true;
  Index parameter_count_ = 0;
  std::vector<Layer> layers_;
};

}  // namespace sparsegs
