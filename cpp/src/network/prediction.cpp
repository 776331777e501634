#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <functional>
#include <stdexcept>
#include <string>

#include "buffer.hpp"
#include "kernels/dispatch.hpp"
#include "kernels/neurons.hpp"
#include "matrix/values.hpp"
#include "matrix/vectors.hpp"
#include "network/branch.hpp"
#include "workers.hpp"

namespace sparsegs {
namespace {

// The values of this many sources, for a panel of samples, fit in the first-level cache.
constexpr Index kTileRows = 24;
constexpr Index kPanelSamples = 128;

// A layer's non-zero weights, by tile of sources and then by neuron.
class SparseLayer {
 public:
  SparseLayer(const Layer& layer, Index sources, Index stride) : biases_(layer.biases) {
    const Index width = length(biases_);
    terms_.resize(layer.weights.size() + 1);
    Index count = 0;
    for (Index first = 0; first < sources; first += kTileRows) {
      for (Index k = 0; k < width; ++k) {
        for (Index row = first; row < std::min(sources, first + kTileRows); ++row) {
          terms_[count] = {(row - first) * stride, layer.weights[row * width + k]};
          count += terms_[count].weight != 0 ? 1 : 0;
        }
        starts_.push_back(count);
      }
    }
  }

  Index width() const { return length(biases_); }

  void start(double* sums, Index stride) const {
    for (Index k = 0; k < width(); ++k) std::fill_n(sums + k * stride, stride, biases_[k]);
  }

  void add_tile(Index first_row, const double* sources, double* sums, Index stride,
                const NeuronKernels& kernels) const {
    const Index* start = &starts_[first_row / kTileRows * width()];
    for (Index k = 0; k < width(); ++k) {
      if (start[k] == start[k + 1]) continue;
      kernels.add_terms(sources, &terms_[start[k]], start[k + 1] - start[k], sums + k * stride,
                        stride);
    }
  }

 private:
  std::vector<double> biases_;
  std::vector<Term> terms_;
  std::vector<Index> starts_ = {0};
};

class Predictor {
 public:
  Predictor(const Branch& branch, const Inputs& inputs)
      : branch_(branch),
        inputs_(inputs),
        stride_(std::min(padded(inputs.samples), kPanelSamples)),
        kernels_(kernels<NeuronKernels>()) {
    Index sources = length(branch.markers);
    for (const Layer& layer : branch.layers) {
      sources = layers_.emplace_back(layer, sources, stride_).width();
      rows_ = std::max(rows_, sources);
    }
  }

  void run(Index begin, Index end, double* predictions) const {
    Buffer<double> memory(2 * rows_ * stride_);
    for (; begin < end; begin += stride_) {
      const Index count = std::min(stride_, end - begin);
      double* sources = memory.data();
      double* sums = sources + rows_ * stride_;
      first_layer(begin, count, sources, sums);
      for (Index l = 1; l < length(layers_); ++l) {
        std::swap(sources, sums);
        const Index width = layers_[l - 1].width();
        for (Index k = 0; k < width; ++k) kernels_.precise_tanh(sources + k * stride_, count);
        layers_[l].start(sums, stride_);
        for (Index row = 0; row < width; row += kTileRows) {
          layers_[l].add_tile(row, sources + row * stride_, sums, stride_, kernels_);
        }
      }
      std::copy_n(sums, count, predictions + begin);
    }
  }

 private:
  void first_layer(Index begin, Index count, double* sources, double* sums) const {
    const SparseLayer& layer = layers_.front();
    layer.start(sums, stride_);
    for (Index first = 0; first < length(branch_.markers); first += kTileRows) {
      for (Index row = first; row < std::min(length(branch_.markers), first + kTileRows); ++row) {
        read_values(inputs_, branch_.markers[row], {}, begin, begin + count,
                    sources + (row - first) * stride_, branch_.means[row]);
      }
      layer.add_tile(first, sources, sums, stride_, kernels_);
    }
    const auto all = Eigen::ArrayXXd::Map(sums, stride_, layer.width()).topRows(count);
    if (std::isnan((0 * all).sum())) {
      throw std::invalid_argument("rows " + std::to_string(begin) + " to " +
                                  std::to_string(begin + count - 1) +
                                  " hold a value that is infinite or too large");
    }
  }

  const Branch& branch_;
  const Inputs& inputs_;
  Index stride_;
  const NeuronKernels& kernels_;
  Index rows_ = kTileRows;
  std::vector<SparseLayer> layers_;
};

}  // namespace

std::vector<double> predict(const Branch& branch, const Inputs& inputs,
                            const Execution& execution) {
  check_branch(branch, inputs.markers);
  const Predictor predictor(branch, inputs);
  std::vector<double> predictions(inputs.samples);
  const double operations = 8.0 * static_cast<double>(inputs.samples * length(branch.markers));
  Workers(execution).run_ranges(
      inputs.samples, 4 * kPanelSamples, operations,
      [&](Index begin, Index end) { predictor.run(begin, end, predictions.data()); });
  return predictions;
}

std::vector<double> predict(const Network& network, const std::vector<Inputs>& inputs,
                            const Execution& execution) {
  if (inputs.empty() || inputs.size() != network.branches.size()) {
    throw std::invalid_argument("expected inputs for " + std::to_string(network.branches.size()) +
                                " branches, got " + std::to_string(inputs.size()));
  }
  std::vector<double> total(inputs.front().samples, network.intercept);
  for (Index b = 0; b < length(inputs); ++b) {
    if (inputs[b].samples != length(total)) {
      throw std::invalid_argument("every branch's inputs must have the same samples");
    }
    const std::vector<double> part = predict(network.branches[b], inputs[b], execution);
    std::transform(total.begin(), total.end(), part.begin(), total.begin(), std::plus<>());
  }
  return total;
}

}  // namespace sparsegs
