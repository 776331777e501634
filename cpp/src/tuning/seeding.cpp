#include "tuning/seeding.hpp"

#include <algorithm>
#include <cmath>

namespace sparsegs {
namespace {

constexpr int kTrials = 32;

// tanh(bias + links . sources), for one neuron of the layer above.
struct Feature {
  Links links;
  double bias = 0;
  Index target = 0;
  double mean = 0;
  double outgoing = 0;
  /// The fall in the loss, over the rise in the penalty.
  double worth = 0;
};

class FeatureSearch {
 public:
  FeatureSearch(Learner& learner, const Penalties& penalties, Index branch, Index layer)
      : learner_(learner),
        penalties_(penalties),
        branch_(branch),
        layer_(layer),
        weights_(learner.weights[branch]),
        propagation_(learner.propagations[branch]),
        samples_(penalties.problem->samples()),
        last_(layer + 1 == weights_.depth()),
        values_(1, samples_) {
    if (layer == 0) {
      for (const BranchWeights& any : learner.weights) {
        const Index index = &any - learner.weights.data();
        if (penalties.problem->branches[index].matrix.markers() != scaled().matrix.markers())
          continue;
        for (const Links& links : any.links) {
          for (Index j = 0; j < length(links.markers); ++j)
            add_source(links.markers[j], links.weights[j]);
        }
      }
    } else {
      for (Index k = 0; k < weights_.width(layer - 1); ++k) {
        if (varies(layer - 1, k)) add_source(k, 1);
      }
    }
    for (const Index m : last_ ? Matrix::Picks{0} : propagation_.in_use(layer + 1)) {
      if (last_ || weights_.has_outgoing(layer + 1, m)) targets_.push_back(m);
    }
  }

  bool seed(Index neuron) {
    if (targets_.empty() || (layer_ > 0 && sources_.empty())) return false;
    const float* product = learner_.residuals.product;
    if (squared_gains_.empty()) {
      const double size = dot(product, product, samples_);
      squared_gains_.resize(weights_.layers[layer_].outgoing.cols());
      for (const Index m : targets_) squared_gains_[m] = dot(signal(m), signal(m), samples_) / size;
    }
    Feature best;
    for (int trial = 0; trial < kTrials; ++trial) {
      Feature feature = draw();
      if (feature.worth > best.worth) best = std::move(feature);
    }
    // The solver will sharpen the feature and adjust the rest to it, so it need not pay at once.
    if (best.worth < 0.1) return false;

    const float output = FloatsView(propagation_.activations(layer_)[neuron], samples_).mean();
    weights_.pass_on(layer_, neuron, output - std::tanh(weights_.layers[layer_].biases[neuron]));
    weights_.remove(layer_, neuron);
    weights_.layers[layer_].biases[neuron] = best.bias;
    weights_.layers[layer_].outgoing(neuron, best.target) = best.outgoing;
    weights_.pass_on(layer_, neuron, -best.mean);
    if (layer_ == 0) weights_.links[neuron] = best.links;
    for (Index j = 0; layer_ > 0 && j < length(best.links.markers); ++j) {
      weights_.layers[layer_ - 1].outgoing(best.links.markers[j], neuron) = best.links.weights[j];
    }
    return true;
  }

 private:
  const ScaledBranch& scaled() const { return penalties_.problem->branches[branch_]; }

  const float* signal(Index target) const {
    return last_ ? learner_.residuals.product : propagation_.deltas(layer_ + 1)[target];
  }

  bool varies(Index layer, Index neuron) const {
    const FloatsView values(propagation_.activations(layer)[neuron], samples_);
    return weights_.has_incoming(layer, neuron) && values.maxCoeff() > values.minCoeff();
  }

  void add_source(Index source, double weight) {
    sources_.push_back(source);
    cumulative_.push_back((cumulative_.empty() ? 0 : cumulative_.back()) + std::abs(weight));
  }

  // Mostly a source in use, the weightier the likelier; else any marker.
  Index draw_source() {
    Random& random = learner_.random;
    if (layer_ == 0 && (sources_.empty() || random.below(4) == 0)) {
      return random.below(scaled().matrix.markers());
    }
    const double position = random.uniform(0, cumulative_.back());
    return sources_[std::lower_bound(cumulative_.begin(), cumulative_.end(), position) -
                    cumulative_.begin()];
  }

  Feature draw() {
    Random& random = learner_.random;
    Feature feature;
    FloatsView values(values_[0], samples_);
    values.setZero();
    for (Index left = 1 + random.below(3); left > 0; --left) {
      const Index source = draw_source();
      const Matrix::Picks& chosen = feature.links.markers;
      if (std::find(chosen.begin(), chosen.end(), source) != chosen.end()) continue;
      const auto weight = static_cast<float>(random.sign() * random.uniform(0.5, 1));
      feature.links.add(source, weight);
      if (layer_ == 0) {
        scaled().matrix.add_marker(source, weight, values.data());
      } else {
        values += weight * FloatsView(propagation_.activations(layer_ - 1)[source], samples_);
      }
    }
    // A scale for a random steepness need not be exact.
    const auto some = values(Eigen::seq(0, samples_ - 1, samples_ / 512 + 1)).array();
    const float spread = std::sqrt((some - some.mean()).square().mean());
    if (!(spread > 1e-4)) return {};
    // From a gentle bend to a sharp step, placed at a random record.
    const double steepness = std::exp(random.uniform(-0.7, 2)) / spread;
    feature.bias = random.uniform(-1, 1) - steepness * values[random.below(samples_)];
    for (double& weight : feature.links.weights) weight *= steepness;
    values.array() =
        static_cast<float>(steepness) * values.array() + static_cast<float>(feature.bias);
    propagation_.kernels().tanh(values.data(), padded(samples_));
    feature.mean = values.mean();
    values.array() -= static_cast<float>(feature.mean);
    feature.target = random.pick(targets_);
    appraise(feature);
    return feature;
  }

  // One Gauss-Newton step on the outgoing weight, taking the target's gain for a constant.
  void appraise(Feature& feature) const {
    const double slope = dot(values_[0], signal(feature.target), samples_);
    const double curvature = dot(values_[0], values_[0], samples_) * squared_gains_[feature.target];
    if (!(curvature > 1e-6)) return;
    feature.outgoing = std::clamp(slope / curvature, -1.0, 1.0);

    const auto cost = [&](Role role, Index layer, Index other, double value) {
      return penalties_.strength({branch_, role, layer, 0, other}) * std::abs(value);
    };
    double total = cost(Role::kBias, layer_, 0, feature.bias) +
                   cost(Role::kOutgoing, layer_, 0, feature.outgoing);
    for (Index j = 0; j < length(feature.links.markers); ++j) {
      total += layer_ == 0
                   ? cost(Role::kLink, 0, feature.links.markers[j], feature.links.weights[j])
                   : cost(Role::kOutgoing, layer_ - 1, 0, feature.links.weights[j]);
    }
    feature.worth = slope * slope / curvature / (total + 1e-12);
  }

  Learner& learner_;
  const Penalties& penalties_;
  Index branch_;
  Index layer_;
  BranchWeights& weights_;
  const Propagation& propagation_;
  Index samples_;
  bool last_;
  Vectors values_;
  std::vector<Index> sources_;
  std::vector<double> cumulative_;
  std::vector<Index> targets_;
  std::vector<double> squared_gains_;
};

}  // namespace

bool open_neuron(Learner& learner, const Opening& opening) {
  bool opened = false;
  for (BranchWeights& weights : learner.weights) {
    Index neuron = 0;
    while (neuron < length(weights.links) && weights.has_outgoing(0, neuron)) ++neuron;
    if (neuron == length(weights.links)) continue;
    const auto used = [](const Links& links) { return !links.markers.empty(); };
    if (opening.first_only && std::any_of(weights.links.begin(), weights.links.end(), used))
      continue;

    // A bias puts the neuron where tanh bends, so that its markers can interact.
    double bias = learner.random.uniform(-0.5, 0.5);
    weights.layers[0].biases[neuron] = bias;
    // A chain of single weights, until it meets a neuron in use. Each bias cancels what comes in.
    for (Index l = 0; l < weights.depth() && !weights.has_outgoing(l, neuron); ++l) {
      const Index target = neuron % weights.layers[l].outgoing.cols();
      weights.layers[l].outgoing(neuron, target) = l + 1 == weights.depth() ? opening.gain : 1;
      weights.pass_on(l, neuron, -std::tanh(bias));
      neuron = target;
      bias = 0;
    }
    opened = true;
  }
  return opened;
}

bool seed_features(Learner& learner, const Penalties& penalties, bool replace) {
  bool seeded = false;
  for (Index b = 0; b < length(learner.weights); ++b) {
    const BranchWeights& weights = learner.weights[b];
    // From the top down, so that a search never meets a source newer than the evaluation.
    for (Index l = weights.depth() - 1; l >= 0; --l) {
      FeatureSearch search(learner, penalties, b, l);
      std::vector<Index> neurons;
      for (Index k = weights.width(l) - 1; k >= 0; --k) {
        if (!weights.has_incoming(l, k)) neurons.push_back(k);
      }
      neurons.resize(std::min(length(neurons), (weights.width(l) + 4) / 5));
      if (replace && l == 0 && neurons.empty()) neurons = {learner.random.below(weights.width(l))};
      for (const Index neuron : neurons) seeded = search.seed(neuron) || seeded;
    }
  }
  return seeded;
}

}  // namespace sparsegs
