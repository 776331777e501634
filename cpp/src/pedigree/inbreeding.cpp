// An individual's inbreeding follows from the relationship of its parents. A column of A gives that
// for all the matings of one parent, and needs only the ancestors of that parent and of its mates
// (Sargolzaei, Iwaisaki and Colleau 2005). Here a batch of parents shares each pass over them.
//
// Of each mating, the parent with more offspring leads: in livestock, the sire. The passes cover
// only leading parents and their ancestors, which are much the same from batch to batch. Anybody
// else is half its leading parent plus half the other, so its relationship is a sum along one line
// of dams.

#include <algorithm>
#include <atomic>
#include <cmath>
#include <numeric>
#include <stdexcept>
#include <string>
#include <utility>

#include "pedigree/order.hpp"
#include "workers.hpp"

namespace sparsegs {
namespace {

constexpr Index kLanes = 16;
/// Batches that keep each other's ancestors. It is fixed, so that threads do not change the
/// rounding.
constexpr Index kBatchesInTask = 8;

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

/// An individual's parents. A single known parent is the `other`.
struct Mating {
  std::int32_t leader;
  std::int32_t other;
};

std::vector<Mating> matings_of(const Pedigree& pedigree) {
  std::vector<std::int32_t> counts(pedigree.size);
  for (Index i = 0; i < pedigree.size; ++i) {
    for (const std::int32_t parent : parents_of(pedigree, i))
      if (parent >= 0) ++counts[parent];
  }
  std::vector<Mating> matings(pedigree.size);
  for (Index i = 0; i < pedigree.size; ++i) {
    const auto [sire, dam] = parents_of(pedigree, i);
    const bool dam_leads = dam < 0 || (sire >= 0 && counts[dam] > counts[sire]);
    matings[i] = dam_leads ? Mating{dam, sire} : Mating{sire, dam};
  }
  return matings;
}

/// The offspring of each leading parent.
Groups families_of(const std::vector<Mating>& matings) {
  std::vector<std::int32_t> leaders(matings.size());
  for (std::size_t i = 0; i < matings.size(); ++i) leaders[i] = matings[i].leader;
  return {leaders, static_cast<Index>(matings.size())};
}

double sampling_variance(const Pedigree& pedigree, const std::vector<double>& inbreeding, Index i) {
  double variance = 1;
  for (const std::int32_t parent : parents_of(pedigree, i))
    if (parent >= 0) variance -= (1 + inbreeding[parent]) / 4;
  return variance;
}

/// One thread's means to relate leading parents to their mates.
class Tracer {
 public:
  Tracer(const std::vector<Mating>& matings, const Groups& families,
         const std::vector<double>& variances)
      : matings_(matings), families_(families), variances_(variances) {}

  /// Gives each offspring of these leaders the relationship between its two parents.
  void relate(Groups::Range leaders, std::vector<double>& relationships) {
    slots_.resize(matings_.size());
    traced_.assign(1, {});
    for (const std::int32_t* first = leaders.first; first != leaders.last;) {
      const Groups::Range batch{first, first + std::min<Index>(kLanes, leaders.last - first)};
      for (const std::int32_t leader : batch) trace(leader);
      follow_lines(batch);
      ascend(batch);
      descend();
      for (const Summand& summand : summands_)
        relationships[summand.child] += summand.weight * rows_[summand.slot][summand.lane];
      first = batch.last;
    }
    for (std::size_t slot = 1; slot < traced_.size(); ++slot) slots_[traced_[slot].individual] = 0;
  }

 private:
  using Row = std::array<double, kLanes>;

  /// An individual and the slots of its parents. Slot 0 stands for an unknown parent.
  struct Traced {
    std::int32_t individual = 0;
    std::array<std::int32_t, 2> parents{};
  };

  /// How far the line of a child's other parent has been followed. The lane is its leader's.
  struct Line {
    std::int32_t child;
    std::int32_t lane;
    std::int32_t ancestor;
  };

  /// A traced individual's part in the relationship between a child's parents.
  struct Summand {
    std::int32_t child;
    std::int32_t lane;
    std::int32_t slot;
    double weight;
  };

  /// The individual's slot, which comes after those of all its ancestors.
  std::int32_t trace(std::int32_t individual) {
    if (individual < 0) return 0;
    return slots_[individual] > 0 ? slots_[individual] : append(individual);
  }

  std::int32_t append(std::int32_t individual) {
    const Mating mating = matings_[individual];
    const Traced traced{individual, {trace(mating.leader), trace(mating.other)}};
    slots_[individual] = static_cast<std::int32_t>(traced_.size());
    traced_.push_back(traced);
    return slots_[individual];
  }

  /// All lines go back a generation at a time, which lets their reads from memory overlap.
  void follow_lines(Groups::Range batch) {
    constexpr std::size_t kAhead = 12;
    summands_.clear();
    for (std::int32_t lane = 0; lane < batch.size(); ++lane) {
      for (const std::int32_t child : families_[batch.first[lane]])
        lines_.push_back({child, lane, matings_[child].other});
    }
    for (int depth = 0; !lines_.empty(); ++depth) {
      const double weight = std::ldexp(1.0, -depth);
      std::size_t open = 0;
      for (std::size_t k = 0; k < lines_.size(); ++k) {
        const std::int32_t soon = lines_[std::min(k + kAhead, lines_.size() - 1)].ancestor;
        __builtin_prefetch(&slots_[soon]);
        __builtin_prefetch(&matings_[soon]);
        const auto [child, lane, ancestor] = lines_[k];
        if (slots_[ancestor] > 0) {
          summands_.push_back({child, lane, slots_[ancestor], weight});
          continue;
        }
        const Mating mating = matings_[ancestor];
        if (mating.leader >= 0)
          summands_.push_back({child, lane, trace(mating.leader), weight / 2});
        if (mating.other >= 0) lines_[open++] = {child, lane, mating.other};
      }
      lines_.resize(open);
    }
  }

  /// Gives each ancestor of the batch its part in each leader. Other rows are left as they are.
  void ascend(Groups::Range batch) {
    if (rows_.size() < traced_.size()) rows_.resize(traced_.size());
    reached_.assign(traced_.size(), 0);
    const auto reach = [&](std::int32_t slot) -> Row& {
      if (std::exchange(reached_[slot], 1) == 0) rows_[slot] = {};
      return rows_[slot];
    };
    for (Index lane = 0; lane < batch.size(); ++lane) reach(slots_[batch.first[lane]])[lane] = 1;
    for (std::size_t slot = traced_.size() - 1; slot > 0; --slot) {
      if (reached_[slot] == 0) continue;
      const Row own = rows_[slot];
      for (const std::int32_t parent : traced_[slot].parents) {
        Row& row = reach(parent);
        for (Index lane = 0; lane < kLanes; ++lane) row[lane] += own[lane] / 2;
      }
    }
    rows_[0] = {};
  }

  void descend() {
    for (std::size_t slot = 1; slot < traced_.size(); ++slot) {
      const auto [leader, other] = traced_[slot].parents;
      Row row;
      for (Index lane = 0; lane < kLanes; ++lane)
        row[lane] = (rows_[leader][lane] + rows_[other][lane]) / 2;
      if (reached_[slot] != 0) {
        const double variance = variances_[traced_[slot].individual];
        for (Index lane = 0; lane < kLanes; ++lane) row[lane] += variance * rows_[slot][lane];
      }
      rows_[slot] = row;
    }
  }

  const std::vector<Mating>& matings_;
  const Groups& families_;
  const std::vector<double>& variances_;
  std::vector<std::int32_t> slots_;
  std::vector<Traced> traced_;
  std::vector<Line> lines_;
  std::vector<Summand> summands_;
  std::vector<Row> rows_;
  std::vector<std::uint8_t> reached_;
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
  const std::vector<Mating> matings = matings_of(pedigree);
  const Groups families = families_of(matings);
  std::vector<double> found(pedigree.size);
  std::vector<double> variances(pedigree.size);
  std::vector<double> between_parents(pedigree.size);
  const Workers workers(execution);
  std::vector<Tracer> tracers(workers.threads(), Tracer(matings, families, variances));
  std::vector<std::int32_t> leaders;
  for (std::int32_t generation = 0; generation <= deepest; ++generation) {
    leaders.clear();
    for (const std::int32_t i : cohorts[generation]) {
      // Two alleles are from different gametes, or in polyploids also from the same one.
      double within_gametes = 0;
      for (const std::int32_t parent : parents_of(pedigree, i))
        if (parent >= 0) within_gametes += found[parent] * (ploidy - 2) / 4;
      found[i] = std::min(1.0, (between_parents[i] / 2 + within_gametes) / (ploidy - 1));
      variances[i] = sampling_variance(pedigree, found, i);
      if (families[i].size() > 0) leaders.push_back(i);
    }
    constexpr Index kTask = kLanes * kBatchesInTask;
    const auto count = static_cast<Index>(leaders.size());
    std::atomic<Index> next = 0;
    const double operations = count > kTask ? 1e4 * static_cast<double>(count) * generation : 0;
    workers.run(workers.threads(), operations, [&](Index thread) {
      for (Index first = next.fetch_add(kTask); first < count; first = next.fetch_add(kTask)) {
        workers.poll();
        const std::int32_t* last = leaders.data() + std::min(count, first + kTask);
        tracers[thread].relate({&leaders[first], last}, between_parents);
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
