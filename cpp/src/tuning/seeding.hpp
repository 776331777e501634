#pragma once

#include "tuning/learner.hpp"

// A neuron without weights has no gradient, so the solver never brings one back by itself.
namespace sparsegs {

struct Opening {
  /// The output weight of a neuron that is opened; 0 opens none.
  double gain = 0;
  /// Whether only an empty branch gets one.
  bool first_only = false;
};

/// Connects one unused first-layer neuron of each branch to the output. It has no links yet, so
/// the function stays the same, but screening now finds the markers that it would gain from.
bool open_neuron(Learner& learner, const Opening& opening);

/// Tries random nonlinear features of a few markers or neurons against the latest evaluation's
/// residuals, and gives unused neurons the best, where they come near paying for their penalty.
/// This finds effects that no marker shows alone. Returns whether it changed anything.
/// With `replace`, a first layer that has no unused neuron gives up a random one.
bool seed_features(Learner& learner, const Penalties& penalties, bool replace);

}  // namespace sparsegs
