#include "tuning/screening.hpp"

#include <algorithm>
#include <cmath>

namespace sparsegs {
namespace {

constexpr Index kLeastAdmitted = 64;

struct Violator {
  double excess;
  Index branch;
  Index marker;
};

// One branch's links that are absent, and by how much each would lower the objective at first.
class AbsentLinks {
 public:
  AbsentLinks(const Learner& learner, const Penalties& penalties, Index branch)
      : penalties_(penalties),
        branch_(branch),
        sizes_(learner.link_gradients[branch].cwiseAbs()),
        in_use_(sizes_.rows()) {
    const std::vector<Links>& links = learner.weights[branch].links;
    for (Index k = 0; k < length(links); ++k) {
      for (const Index marker : links[k].markers) {
        sizes_(marker, k) = 0;
        in_use_[marker] = true;
      }
    }
    largest_ = sizes_.rowwise().maxCoeff();
  }

  double strength(Index marker) const {
    return penalties_.strength({branch_, Role::kLink, 0, 0, marker});
  }

  // A marker's group penalty holds it back only while all its weights are zero.
  double excess(Index marker, double strength) const {
    const double group = penalties_.group_share * strength;
    const double own = largest_[marker] - (strength - group);
    if (own <= 0 || group == 0 || in_use_[marker]) return own;
    return (sizes_.row(marker).cast<double>().array() - (strength - group))
               .max(0.0)
               .matrix()
               .norm() -
           group;
  }

  // Under plain L1 a marker enters at its best neuron alone, since the others mostly repeat it.
  void admit(Index marker, BranchWeights& weights) const {
    const double threshold = (1 - penalties_.group_share) * strength(marker);
    const bool together = penalties_.group_share > 0 || threshold == 0;
    for (Index k = 0; k < sizes_.cols(); ++k) {
      if (together ? sizes_(marker, k) > threshold : sizes_(marker, k) == largest_[marker]) {
        weights.links[k].add(marker, 0);
        if (!together) return;
      }
    }
  }

 private:
  Penalties penalties_;
  Index branch_;
  Eigen::MatrixXf sizes_;
  Eigen::VectorXf largest_;
  std::vector<bool> in_use_;
};

}  // namespace

void screen(const Problem& problem, const Learners& learners, const Workers& workers) {
  for (Index b = 0; b < length(problem.branches); ++b) {
    const Matrix& matrix = problem.branches[b].matrix;
    std::vector<float*> deltas;
    std::vector<float*> targets;
    for (Learner* learner : learners) {
      const BranchWeights& weights = learner->weights[b];
      learner->link_gradients[b].setZero(matrix.markers(), length(weights.links));
      for (Index k = 0; k < length(weights.links); ++k) {
        if (!weights.has_outgoing(0, k)) continue;
        deltas.push_back(weights.depth() > 0 ? learner->propagations[b].deltas(0)[k]
                                             : learner->residuals.product);
        targets.push_back(learner->link_gradients[b].col(k).data());
      }
    }
    const std::vector<double> sums = matrix.transpose_times(deltas, workers, Precision::kRounded);
    const Index count = length(deltas);
    workers.run_ranges(matrix.markers(), 1024, 16.0 * static_cast<double>(sums.size()),
                       [&](Index first, Index last) {
                         for (Index c = 0; c < count; ++c) {
                           for (Index j = first; j < last; ++j) {
                             targets[c][j] = static_cast<float>(-2 * sums[j * count + c]);
                           }
                         }
                       });
  }
}

double entry_strength(const Learner& learner, Penalties penalties) {
  penalties.l1 = 1;
  double largest = 0;
  for (Index b = 0; b < length(learner.weights); ++b) {
    const Eigen::VectorXf sizes = learner.link_gradients[b].cwiseAbs().rowwise().maxCoeff();
    for (Index j = 0; j < sizes.size(); ++j) {
      const double strength = penalties.strength({b, Role::kLink, 0, 0, j});
      if (strength > 0) largest = std::max(largest, sizes[j] / strength);
    }
  }
  return largest;
}

bool admit_violators(Learner& learner, const Penalties& penalties, double tolerance, double floor) {
  std::vector<AbsentLinks> absent;
  std::vector<Violator> violators;
  bool violated = false;
  Index links = 0;
  for (Index b = 0; b < length(learner.weights); ++b) {
    for (const Links& neuron : learner.weights[b].links) links += length(neuron.markers);
    const AbsentLinks& branch = absent.emplace_back(learner, penalties, b);
    const std::vector<Index>& runs = penalties.problem->branches[b].runs;
    for (Index j = 0; j < length(runs); ++j) {
      const double strength = branch.strength(j);
      const Violator next{branch.excess(j, strength), b, j};
      if (!(next.excess > 0)) continue;
      violated = violated || next.excess > tolerance * strength + floor;
      const bool same_run = strength > 0 && !violators.empty() && violators.back().branch == b &&
                            runs[violators.back().marker] == runs[j];
      if (!same_run) {
        violators.push_back(next);
      } else if (next.excess > violators.back().excess) {
        violators.back() = next;
      }
    }
  }
  if (!violated) return false;

  std::stable_sort(violators.begin(), violators.end(),
                   [](const Violator& a, const Violator& b) { return a.excess > b.excess; });
  violators.resize(std::min(length(violators), std::max(kLeastAdmitted, links)));
  for (const Violator& violator : violators) {
    absent[violator.branch].admit(violator.marker, learner.weights[violator.branch]);
  }
  return true;
}

}  // namespace sparsegs
