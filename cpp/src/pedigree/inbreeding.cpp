// An individual's inbreeding follows from the relationship of its parents. A column of A gives that
// for all the matings of one parent, and needs only the ancestors of that parent and of its mates
// (Sargolzaei, Iwaisaki and Colleau 2005). Here a batch of parents shares each pass over them.

#include <algorithm>
#include <atomic>
#include <numeric>
#include <stdexcept>
#include <string>

#include "pedigree/order.hpp"
#include "workers.hpp"

namespace sparsegs {
namespace {

constexpr Index kLanes = 16;

/// The positions of some keys, grouped by key. Negative keys are left out.
struct Groups {
  Groups(const std::vector<std::int32_t>& keys, Index count) : starts(count + 2) {
    for (const std::int32_t key : keys)
      if (key >= 0) ++starts[key + 2];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    members.resize(starts.back());
    for (std::size_t i = 0; i < keys.size(); ++i)
      if (keys[i] >= 0) members[starts[keys[i] + 1]++] = static_cast<std::int32_t>(i);
  }

  struct Range {
    const std::int32_t* first;
    const std::int32_t* last;
    const std::int32_t* begin() const { return first; }
    const std::int32_t* end() const { return last; }
    Index size() const { return last - first; }
  };

  Range operator[](Index key) const {
    return {members.data() + starts[key], members.data() + starts[key + 1]};
  }

  std::vector<std::int32_t> starts;
  std::vector<std::int32_t> members;
};

/// For each individual with two known parents, the parent that has more offspring; else -1.
std::vector<std::int32_t> busier_parents(const Pedigree& pedigree) {
  std::vector<std::int32_t> counts(pedigree.size);
  std::vector<std::int32_t> busier(pedigree.size, -1);
  for (Index i = 0; i < pedigree.size; ++i) {
    for (const std::int32_t parent : parents_of(pedigree, i))
      if (parent >= 0) ++counts[parent];
  }
  for (Index i = 0; i < pedigree.size; ++i) {
    const auto [sire, dam] = parents_of(pedigree, i);
    if (sire >= 0 && dam >= 0) busier[i] = counts[dam] > counts[sire] ? dam : sire;
  }
  return busier;
}

double sampling_variance(const Pedigree& pedigree, const std::vector<double>& inbreeding, Index i) {
  double variance = 1;
  for (const std::int32_t parent : parents_of(pedigree, i))
    if (parent >= 0) variance -= (1 + inbreeding[parent]) / 4;
  return variance;
}

/// One thread's means to relate a batch of parents to their mates.
class Tracer {
 public:
  Tracer(const Pedigree& pedigree, const Groups& families, const std::vector<double>& variances)
      : pedigree_(pedigree), families_(families), variances_(variances) {}

  /// Gives each offspring of up to kLanes parents the relationship between its two parents.
  void relate(Groups::Range parents, std::vector<double>& relationships) {
    slots_.resize(pedigree_.size);
    traced_.assign(1, {});
    for (const std::int32_t parent : parents) trace(parent);
    const auto ancestors = static_cast<Index>(traced_.size());
    for (const std::int32_t parent : parents)
      for (const std::int32_t child : families_[parent]) trace(mate(parent, child));

    if (rows_.size() < traced_.size()) rows_.resize(traced_.size());
    std::fill_n(rows_.begin(), ancestors, Row{});
    for (Index lane = 0; lane < parents.size(); ++lane)
      rows_[slots_[parents.first[lane]]][lane] = 1;
    ascend(ancestors);
    descend(ancestors);
    for (Index lane = 0; lane < parents.size(); ++lane) {
      const std::int32_t parent = parents.first[lane];
      for (const std::int32_t child : families_[parent])
        relationships[child] = rows_[slots_[mate(parent, child)]][lane];
    }
    for (std::size_t slot = 1; slot < traced_.size(); ++slot) slots_[traced_[slot].individual] = 0;
  }

 private:
  using Row = std::array<double, kLanes>;

  /// An individual and the slots of its parents. Slot 0 stands for an unknown parent.
  struct Traced {
    std::int32_t individual = 0;
    std::int32_t sire = 0;
    std::int32_t dam = 0;
  };

  std::int32_t mate(std::int32_t parent, std::int32_t child) const {
    return pedigree_.sires[child] == parent ? pedigree_.dams[child] : pedigree_.sires[child];
  }

  /// The individual's slot, which comes after those of all its ancestors.
  std::int32_t trace(std::int32_t individual) {
    if (individual < 0) return 0;
    return slots_[individual] > 0 ? slots_[individual] : append(individual);
  }

  std::int32_t append(std::int32_t individual) {
    const std::int32_t sire = trace(pedigree_.sires[individual]);
    const std::int32_t dam = trace(pedigree_.dams[individual]);
    slots_[individual] = static_cast<std::int32_t>(traced_.size());
    traced_.push_back({individual, sire, dam});
    return slots_[individual];
  }

  void ascend(Index ancestors) {
    for (Index slot = ancestors - 1; slot > 0; --slot) {
      const Row own = rows_[slot];
      for (const std::int32_t parent : {traced_[slot].sire, traced_[slot].dam})
        for (Index lane = 0; lane < kLanes; ++lane) rows_[parent][lane] += own[lane] / 2;
    }
    rows_[0] = {};
  }

  void descend(Index ancestors) {
    for (Index slot = 1; slot < static_cast<Index>(traced_.size()); ++slot) {
      const Traced& traced = traced_[slot];
      Row row;
      for (Index lane = 0; lane < kLanes; ++lane)
        row[lane] = (rows_[traced.sire][lane] + rows_[traced.dam][lane]) / 2;
      if (slot < ancestors) {
        const double variance = variances_[traced.individual];
        for (Index lane = 0; lane < kLanes; ++lane) row[lane] += variance * rows_[slot][lane];
      }
      rows_[slot] = row;
    }
  }

  const Pedigree& pedigree_;
  const Groups& families_;
  const std::vector<double>& variances_;
  std::vector<std::int32_t> slots_;
  std::vector<Traced> traced_;
  std::vector<Row> rows_;
};

}  // namespace

std::vector<double> inbreeding(const Pedigree& pedigree, int ploidy, const Execution& execution) {
  require_parents_first(pedigree);
  if (ploidy < 2 || ploidy % 2 != 0)
    throw std::invalid_argument("the ploidy must be even, got " + std::to_string(ploidy));
  const std::vector<std::int32_t> depths = generations(pedigree);
  const std::int32_t deepest = depths.empty() ? 0 : *std::max_element(depths.begin(), depths.end());
  if (deepest > kMostGenerations) {
    throw std::invalid_argument("the pedigree has " + std::to_string(deepest) +
                                " generations; the limit is " + std::to_string(kMostGenerations));
  }
  const Groups cohorts(depths, deepest + 1);
  const Groups families(busier_parents(pedigree), pedigree.size);
  std::vector<double> found(pedigree.size);
  std::vector<double> variances(pedigree.size);
  std::vector<double> between_parents(pedigree.size);
  const Workers workers(execution);
  std::vector<Tracer> tracers(workers.threads(), Tracer(pedigree, families, variances));
  std::vector<std::int32_t> parents;
  for (std::int32_t generation = 0; generation <= deepest; ++generation) {
    parents.clear();
    for (const std::int32_t i : cohorts[generation]) {
      // Two alleles are from different gametes, or in polyploids also from the same one.
      double within_gametes = 0;
      for (const std::int32_t parent : parents_of(pedigree, i))
        if (parent >= 0) within_gametes += found[parent] * (ploidy - 2) / 4;
      found[i] = std::min(1.0, (between_parents[i] / 2 + within_gametes) / (ploidy - 1));
      variances[i] = sampling_variance(pedigree, found, i);
      if (families[i].size() > 0) parents.push_back(i);
    }
    const auto count = static_cast<Index>(parents.size());
    std::atomic<Index> next = 0;
    const double operations = 1e4 * static_cast<double>(count) * generation;
    workers.run(workers.threads(), operations, [&](Index thread) {
      for (Index first = next.fetch_add(kLanes); first < count; first = next.fetch_add(kLanes)) {
        workers.poll();
        const Groups::Range batch{&parents[first],
                                  parents.data() + std::min(count, first + kLanes)};
        tracers[thread].relate(batch, between_parents);
      }
    });
  }
  return found;
}

std::vector<double> sampling_variances(const Pedigree& pedigree,
                                       const std::vector<double>& inbreeding) {
  require_parents_first(pedigree);
  require_one_each(pedigree, inbreeding.size(), "inbreeding coefficients");
  std::vector<double> variances(pedigree.size);
  for (Index i = 0; i < pedigree.size; ++i)
    variances[i] = std::max(kLeastSamplingVariance, sampling_variance(pedigree, inbreeding, i));
  return variances;
}

}  // namespace sparsegs
