#include <algorithm>
#include <numeric>
#include <utility>

#include "pedigree/order.hpp"
#include "workers.hpp"

namespace sparsegs {
namespace {

/// Calls add(row, column, value) for each term of the inverse outside its diagonal.
template <class Add>
void for_each_link(const Pedigree& pedigree, const std::vector<double>& variances, const Add& add) {
  for (std::int32_t i = 0; i < pedigree.size; ++i) {
    const auto [sire, dam] = parents_of(pedigree, i);
    const double weight = 1 / variances[i];
    for (const std::int32_t parent : {sire, dam}) {
      if (parent < 0) continue;
      add(i, parent, -weight / 2);
      add(parent, i, -weight / 2);
    }
    if (sire >= 0 && dam >= 0) {
      add(sire, dam, weight / 4);
      add(dam, sire, weight / 4);
    }
  }
}

/// Sorts the entries of rows [begin, end) and sums those of one column. `ends` gets each row's end.
void merge_rows(SparseRows& matrix, Index begin, Index end, std::vector<std::int64_t>& ends) {
  std::vector<std::pair<std::int32_t, double>> entries;
  for (Index row = begin; row < end; ++row) {
    entries.clear();
    for (std::int64_t k = matrix.starts[row]; k < matrix.starts[row + 1]; ++k)
      entries.emplace_back(matrix.columns[k], matrix.values[k]);
    std::sort(entries.begin(), entries.end());
    std::int64_t next = matrix.starts[row];
    for (const auto& [column, value] : entries) {
      if (next > matrix.starts[row] && matrix.columns[next - 1] == column) {
        matrix.values[next - 1] += value;
      } else {
        matrix.columns[next] = column;
        matrix.values[next++] = value;
      }
    }
    ends[row] = next;
  }
}

}  // namespace

SparseRows inverse_relationships(const Pedigree& pedigree,
                                 const std::vector<double>& sampling_variances,
                                 const Execution& execution) {
  require_parents_first(pedigree);
  require_one_each(pedigree, sampling_variances.size(), "sampling variances");
  SparseRows matrix;
  matrix.starts.assign(pedigree.size + 1, 1);
  matrix.starts[0] = 0;
  for_each_link(pedigree, sampling_variances,
                [&](std::int32_t row, std::int32_t, double) { ++matrix.starts[row + 1]; });
  std::partial_sum(matrix.starts.begin(), matrix.starts.end(), matrix.starts.begin());
  matrix.columns.resize(matrix.starts.back());
  matrix.values.resize(matrix.starts.back());

  std::vector<std::int64_t> ends(pedigree.size);
  for (std::int32_t i = 0; i < pedigree.size; ++i) {
    const double weight = 1 / sampling_variances[i];
    matrix.columns[matrix.starts[i]] = i;
    matrix.values[matrix.starts[i]] = weight;
    ends[i] = matrix.starts[i] + 1;
    for (const std::int32_t parent : parents_of(pedigree, i))
      if (parent >= 0) matrix.values[matrix.starts[parent]] += weight / 4;
  }
  for_each_link(pedigree, sampling_variances,
                [&](std::int32_t row, std::int32_t column, double value) {
                  matrix.columns[ends[row]] = column;
                  matrix.values[ends[row]++] = value;
                });
  Workers(execution).run_ranges(
      pedigree.size, 1 << 13, 100.0 * static_cast<double>(matrix.starts.back()),
      [&](Index begin, Index end) { merge_rows(matrix, begin, end, ends); });

  std::int64_t next = 0;
  for (Index row = 0; row < pedigree.size; ++row) {
    for (std::int64_t k = std::exchange(matrix.starts[row], next); k < ends[row]; ++k, ++next) {
      matrix.columns[next] = matrix.columns[k];
      matrix.values[next] = matrix.values[k];
    }
  }
  matrix.starts.back() = next;
  matrix.columns.resize(next);
  matrix.values.resize(next);
  return matrix;
}

}  // namespace sparsegs
