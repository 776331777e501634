#include <algorithm>
#include <stdexcept>

#include "pedigree/order.hpp"
#include "workers.hpp"

namespace sparsegs {
namespace {

/// Runs pass(first column, width) on strips that are wide enough not to share many cache lines.
template <class Pass>
void in_strips(const Pedigree& pedigree, Index columns, const Execution& execution,
               const Pass& pass) {
  require_parents_first(pedigree);
  if (columns < 0) throw std::invalid_argument("the number of columns must not be negative");
  const Workers workers(execution);
  const Index width = std::max<Index>(16, (columns + workers.threads() - 1) / workers.threads());
  workers.run_ranges(columns, width, 4.0 * static_cast<double>(pedigree.size * columns),
                     [&](Index begin, Index end) { pass(begin, end - begin); });
}

void add_half(const double* __restrict from, double* __restrict to, Index width) {
  for (Index k = 0; k < width; ++k) to[k] += 0.5 * from[k];
}

}  // namespace

void descend(const Pedigree& pedigree, double* values, Index columns, const Execution& execution) {
  in_strips(pedigree, columns, execution, [&](Index first, Index width) {
    double* strip = values + first;
    for (Index i = 0; i < pedigree.size; ++i) {
      for (const std::int32_t parent : parents_of(pedigree, i))
        if (parent >= 0) add_half(strip + parent * columns, strip + i * columns, width);
    }
  });
}

void ascend(const Pedigree& pedigree, double* values, Index columns, const Execution& execution) {
  in_strips(pedigree, columns, execution, [&](Index first, Index width) {
    double* strip = values + first;
    for (Index i = pedigree.size - 1; i >= 0; --i) {
      for (const std::int32_t parent : parents_of(pedigree, i))
        if (parent >= 0) add_half(strip + i * columns, strip + parent * columns, width);
    }
  });
}

}  // namespace sparsegs
