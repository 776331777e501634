#include "pedigree/elimination.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace sparsegs {
namespace {

constexpr std::size_t kMostStrongLinks = 10;

}  // namespace

Elimination::Elimination(const SparseRows& matrix)
    : links_(matrix.starts.size() - 1),
      diagonal_(links_.size()),
      eliminated_(links_.size()),
      places_(links_.size(), -1) {
  for (Index row = 0; row < static_cast<Index>(links_.size()); ++row) {
    links_[row].reserve(matrix.starts[row + 1] - matrix.starts[row]);
    for (std::int64_t k = matrix.starts[row]; k < matrix.starts[row + 1]; ++k) {
      if (matrix.columns[k] == row) {
        diagonal_[row] += matrix.values[k];
      } else {
        links_[row].push_back({matrix.columns[k], matrix.values[k]});
      }
    }
  }
}

Steps Elimination::eliminate(const Limits& limits, const Workers& workers) {
  Steps steps;
  std::vector<std::int32_t> waiting = remaining();
  Index fill = 0;
  // Each round takes the unknowns with up to `most` links, youngest first. That number rises when a
  // round has found few, so all rounds together pass over the unknowns only a few dozen times.
  for (Index most = 2; !waiting.empty() && most <= limits.links;) {
    workers.poll();
    for (auto next = waiting.rbegin(); next != waiting.rend(); ++next) {
      tidy(*next);
      if (static_cast<Index>(links_[*next].size()) > most) continue;
      if (limits.smallest > 0) drop_weak_links(*next, limits.smallest);
      const auto count = static_cast<Index>(links_[*next].size());
      fill += count * (count - 1) / 2;
      if (fill > limits.fill) return steps;
      step(*next, steps);
    }
    const std::size_t before = waiting.size();
    waiting = remaining();
    if (10 * (before - waiting.size()) < before) most += 1 + most / 5;
  }
  return steps;
}

std::vector<std::int32_t> Elimination::remaining() const {
  std::vector<std::int32_t> unknowns;
  for (std::size_t i = 0; i < eliminated_.size(); ++i)
    if (eliminated_[i] == 0) unknowns.push_back(static_cast<std::int32_t>(i));
  return unknowns;
}

SparseRows Elimination::complement() {
  const std::vector<std::int32_t> unknowns = remaining();
  std::vector<std::int32_t> numbers(links_.size());
  for (std::size_t k = 0; k < unknowns.size(); ++k)
    numbers[unknowns[k]] = static_cast<std::int32_t>(k);
  SparseRows matrix{{0}, {}, {}};
  for (const std::int32_t unknown : unknowns) {
    tidy(unknown);
    std::vector<Link> row = links_[unknown];
    row.push_back({unknown, diagonal_[unknown]});
    std::sort(row.begin(), row.end(), [](Link a, Link b) { return a.other < b.other; });
    for (const Link& link : row) {
      matrix.columns.push_back(numbers[link.other]);
      matrix.values.push_back(link.value);
    }
    matrix.starts.push_back(static_cast<std::int64_t>(matrix.columns.size()));
  }
  return matrix;
}

/// Sums the unknown's links to each other one, and removes those to eliminated ones.
void Elimination::tidy(std::int32_t unknown) {
  std::vector<Link>& links = links_[unknown];
  std::int32_t count = 0;
  for (const Link link : links) {
    if (eliminated_[link.other] != 0) continue;
    if (places_[link.other] >= 0) {
      links[places_[link.other]].value += link.value;
    } else {
      places_[link.other] = count;
      links[count++] = link;
    }
  }
  links.resize(count);
  for (const Link& link : links) places_[link.other] = -1;
}

void Elimination::drop_weak_links(std::int32_t unknown, double smallest) {
  std::vector<Link>& links = links_[unknown];
  const auto weak = [&](Link link) { return std::abs(link.value) < smallest * diagonal_[unknown]; };
  links.erase(std::remove_if(links.begin(), links.end(), weak), links.end());
  if (links.size() > kMostStrongLinks) {
    std::stable_sort(links.begin(), links.end(),
                     [](Link a, Link b) { return std::abs(a.value) > std::abs(b.value); });
    links.resize(kMostStrongLinks);
  }
  // What is left need not be positive definite. A larger pivot keeps its diagonal positive.
  for (const Link& link : links) {
    const double needed = link.value * link.value / diagonal_[link.other];
    if (diagonal_[unknown] <= needed) diagonal_[unknown] = 2 * needed;
  }
}

void Elimination::step(std::int32_t unknown, Steps& steps) {
  const std::vector<Link> links = std::move(links_[unknown]);
  const double pivot = diagonal_[unknown];
  for (const Link& link : links) {
    const double multiplier = link.value / pivot;
    diagonal_[link.other] -= multiplier * link.value;
    for (const Link& second : links) {
      if (second.other != link.other)
        links_[link.other].push_back({second.other, -link.value * second.value / pivot});
    }
    steps.multipliers.columns.push_back(link.other);
    steps.multipliers.values.push_back(multiplier);
  }
  steps.multipliers.starts.push_back(static_cast<std::int64_t>(steps.multipliers.columns.size()));
  steps.order.push_back(unknown);
  steps.pivots.push_back(pivot);
  eliminated_[unknown] = 1;
}

}  // namespace sparsegs
