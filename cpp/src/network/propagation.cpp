#include "network/propagation.hpp"

#include <algorithm>

#include "kernels/dispatch.hpp"

namespace sparsegs {
namespace {

std::vector<float> gather(const float* parameters, const std::vector<Index>& places) {
  std::vector<float> values(places.size());
  std::transform(places.begin(), places.end(), values.begin(),
                 [=](Index place) { return parameters[place]; });
  return values;
}

}  // namespace

Propagation::Propagation(const Matrix& inputs, const std::vector<Index>& hidden,
                         Precision precision)
    : inputs_(&inputs),
      precision_(precision),
      dense_(sparsegs::kernels<ProductKernels>().dense),
      kernels_(&sparsegs::kernels<NeuronKernels>()),
      layers_(hidden.size()) {
  for (Index l = 0; l < length(hidden); ++l) {
    layers_[l].activations = Vectors(hidden[l], inputs.samples());
    layers_[l].deltas = Vectors(hidden[l], inputs.samples());
  }
}

void Propagation::prepare(const BranchWeights& shape, bool keep) {
  shape_ = &shape;
  keep_ = keep;
  parameter_count_ = 0;
  for (const Links& links : shape.links) parameter_count_ += length(links.markers);
  for (Index l = 0; l < shape.depth(); ++l) {
    Layer& layer = layers_[l];
    layer.biases = parameter_count_;
    parameter_count_ += shape.width(l) + shape.layers[l].outgoing.size();
    layer.in_use.clear();
    layer.outputs.clear();
    layer.signals.clear();
    for (Index k = 0; k < shape.width(l); ++k) {
      if (!shape.has_incoming(l, k) && !shape.has_outgoing(l, k) && shape.layers[l].biases[k] == 0)
        continue;
      layer.in_use.push_back(static_cast<std::int32_t>(k));
      layer.outputs.push_back(layer.activations[k]);
      layer.signals.push_back(keep ? layer.deltas[k] : layer.activations[k]);
    }
  }
  const Matrix::Picks output = {0};
  for (Index l = 0; l < shape.depth(); ++l) {
    Layer& layer = layers_[l];
    layer.outgoing.clear();
    for (const Index k : layer.in_use) {
      const Index row = layer.biases + shape.width(l) + k * shape.layers[l].outgoing.cols();
      for (const Index m : l + 1 < shape.depth() ? layers_[l + 1].in_use : output) {
        layer.outgoing.push_back(row + m);
      }
    }
  }
}

void Propagation::forward(const float* parameters, float* output, Index begin, Index end) const {
  for (const Layer& layer : layers_) {
    for (const Index k : layer.in_use) {
      Eigen::VectorXf::Map(layer.activations[k] + begin, end - begin)
          .setConstant(parameters[layer.biases + k]);
    }
  }
  const float* weights = parameters;
  for (Index k = 0; k < length(shape_->links); ++k) {
    const Matrix::Picks& markers = shape_->links[k].markers;
    if (markers.empty()) continue;
    float* sums = layers_.empty() ? output : layers_[0].activations[k];
    inputs_->add(markers, weights, sums, begin, end, precision_for(markers));
    weights += length(markers);
  }
  for (Index l = 0; l < length(layers_); ++l) {
    const Layer& layer = layers_[l];
    for (float* values : layer.outputs) kernels_->tanh(values + begin, end - begin);
    const bool last = l + 1 == length(layers_);
    dense_.combine(layer.columns(layer.activations), gather(parameters, layer.outgoing).data(),
                   last ? &output : layers_[l + 1].outputs.data(),
                   last ? 1 : length(layers_[l + 1].outputs), begin, end);
  }
}

void Propagation::backward(const float* parameters, float* signal, double* gradient, Index begin,
                           Index end) const {
  const Column signal_column{signal, {}, 0, 0};
  Columns above{&signal_column, nullptr, 1};
  float* const* above_vectors = &signal;
  for (auto layer = layers_.rbegin(); layer != layers_.rend(); ++layer) {
    std::vector<double> sums(layer->outgoing.size());
    dense_.cross(layer->columns(layer->activations), above_vectors, above.count, begin, end,
                 sums.data());
    for (Index r = 0; r < length(sums); ++r) gradient[layer->outgoing[r]] += sums[r];
    const std::vector<float> weights = gather(parameters, layer->outgoing);
    for (Index u = 0; u < length(layer->in_use); ++u) {
      gradient[layer->biases + layer->in_use[u]] +=
          kernels_->tanh_backward(above, weights.data() + u * above.count, layer->outputs[u],
                                  layer->signals[u], begin, end);
    }
    above = layer->columns(keep_ ? layer->deltas : layer->activations);
    above_vectors = layer->signals.data();
  }
  for (Index u = 0; u < above.count; ++u) {
    const Matrix::Picks& markers = shape_->links[layers_.empty() ? 0 : above.picks[u]].markers;
    if (markers.empty()) continue;
    inputs_->dot(markers, above_vectors[u], gradient, begin, end, precision_for(markers));
    gradient += length(markers);
  }
}

}  // namespace sparsegs
