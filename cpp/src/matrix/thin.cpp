#include "matrix/thin.hpp"

#include <algorithm>

#include "kernels/dispatch.hpp"
#include "matrix/vectors.hpp"

namespace sparsegs {
namespace {

constexpr Index kMostStrips = 64;

// Calls task(strip number, first row, the rows as Columns) in parallel. Kernels read a row's
// padding from the rows after it, so the last few come from a padded copy.
template <class Task>
void for_each_strip(RowMajor matrix, Index vectors, const Workers& workers, const Task& task) {
  const Index copied = std::min(matrix.rows, (padded(matrix.columns) - 1) / matrix.columns);
  const Index whole = matrix.rows - copied;
  const Vectors last(copied, matrix.columns);
  for (Index i = 0; i < copied; ++i) {
    std::copy_n(matrix.values + (whole + i) * matrix.columns, matrix.columns, last[i]);
  }
  const Index height = std::max<Index>(96, (matrix.rows + kMostStrips - 1) / kMostStrips);
  const auto operations = static_cast<double>(matrix.rows * matrix.columns * vectors);
  workers.run_ranges(matrix.rows, height, operations, [&](Index begin, Index end) {
    std::vector<Column> rows(end - begin);
    for (Index i = begin; i < end; ++i) {
      rows[i - begin].data = i < whole ? matrix.values + i * matrix.columns : last[i - whole];
    }
    task(begin / height, begin, Columns{rows.data(), nullptr, end - begin});
  });
}

template <class Job>
void for_each_block(Index size, const Job& job) {
  for (Index begin = 0; begin < size; begin += kSampleBlock) {
    job(begin, std::min(padded(size), begin + kSampleBlock));
  }
}

}  // namespace

std::vector<double> thin_times(RowMajor matrix, RowMajor right, const Workers& workers) {
  const Index k = right.columns;
  const Vectors vectors(k, right.rows);
  for (Index j = 0; j < right.rows; ++j) {
    for (Index c = 0; c < k; ++c) vectors[c][j] = right.values[j * k + c];
  }
  const auto cross = kernels<ProductKernels>().dense.cross;
  std::vector<double> result(matrix.rows * k);
  for_each_strip(matrix, k, workers, [&](Index, Index first, Columns rows) {
    for_each_block(matrix.columns, [&](Index begin, Index end) {
      cross(rows, vectors.pointers().data(), k, begin, end, &result[first * k]);
    });
  });
  return result;
}

std::vector<double> thin_transpose_times(RowMajor matrix, RowMajor right, const Workers& workers) {
  const Index k = right.columns;
  const auto combine = kernels<ProductKernels>().dense.combine;
  std::vector<Vectors> parts(kMostStrips);
  for_each_strip(matrix, k, workers, [&](Index strip, Index first, Columns rows) {
    parts[strip] = Vectors(k, matrix.columns);
    for_each_block(matrix.columns, [&](Index begin, Index end) {
      combine(rows, right.values + first * k, parts[strip].pointers().data(), k, begin, end);
    });
  });
  std::vector<double> result(matrix.columns * k);
  for (const Vectors& part : parts) {
    for (Index c = 0; c < part.count(); ++c) {
      for (Index j = 0; j < matrix.columns; ++j) result[j * k + c] += part[c][j];
    }
  }
  return result;
}

}  // namespace sparsegs
