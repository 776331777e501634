#include "pedigree/order.hpp"

#include <algorithm>
#include <limits>
#include <stdexcept>
#include <string>

namespace sparsegs {
namespace {

/// Throws unless each parent's position is -1, or from 0 up to `end(offspring)`.
template <class End>
void require_parents_before(const Pedigree& pedigree, const End& end) {
  if (pedigree.size < 0 || pedigree.size > std::numeric_limits<std::int32_t>::max() ||
      (pedigree.size > 0 && (pedigree.sires == nullptr || pedigree.dams == nullptr))) {
    throw std::invalid_argument("a pedigree needs sires, dams, and a size below 2^31");
  }
  for (Index i = 0; i < pedigree.size; ++i) {
    for (const std::int32_t parent : parents_of(pedigree, i)) {
      if (parent < -1 || parent >= end(i)) {
        throw std::invalid_argument("individual " + std::to_string(i) + " has a parent at " +
                                    std::to_string(parent) + "; expected -1 or a position below " +
                                    std::to_string(end(i)));
      }
    }
  }
}

}  // namespace

void require_parents_first(const Pedigree& pedigree) {
  require_parents_before(pedigree, [](Index offspring) { return offspring; });
}

void require_one_each(const Pedigree& pedigree, std::size_t count, const char* what) {
  if (static_cast<Index>(count) != pedigree.size) {
    throw std::invalid_argument("expected " + std::to_string(pedigree.size) + " " + what +
                                ", got " + std::to_string(count));
  }
}

std::vector<std::int32_t> generations(const Pedigree& pedigree) {
  require_parents_before(pedigree, [&](Index) { return pedigree.size; });
  constexpr std::int32_t kLooped = -1;
  constexpr std::int32_t kUnseen = -2;
  std::vector<std::int32_t> found(pedigree.size, kUnseen);
  std::vector<std::int32_t> path;
  for (std::int32_t first = 0; first < pedigree.size; ++first) {
    if (found[first] == kUnseen) path.push_back(first);
    while (!path.empty()) {
      const std::int32_t individual = path.back();
      found[individual] = kLooped;  // stays if an ancestor leads back to the path
      std::int32_t unseen = -1;
      std::int32_t generation = 0;
      bool looped = false;
      for (const std::int32_t parent : parents_of(pedigree, individual)) {
        if (parent < 0) continue;
        if (found[parent] == kUnseen) unseen = parent;
        looped = looped || found[parent] == kLooped;
        generation = std::max(generation, found[parent] + 1);
      }
      if (unseen >= 0) {
        path.push_back(unseen);
        continue;
      }
      if (!looped) found[individual] = generation;
      path.pop_back();
    }
  }
  return found;
}

std::vector<std::uint8_t> ancestry(const Pedigree& pedigree, std::vector<std::uint8_t> chosen) {
  require_parents_first(pedigree);
  require_one_each(pedigree, chosen.size(), "flags");
  for (Index i = pedigree.size - 1; i >= 0; --i) {
    if (chosen[i] == 0) continue;
    for (const std::int32_t parent : parents_of(pedigree, i))
      if (parent >= 0) chosen[parent] = 1;
  }
  return chosen;
}

}  // namespace sparsegs
