#pragma once

#include <cstdint>

#include "sparsegs/inputs.hpp"

// Relationships between 2-bit genotypes come from table lookups (the "four Russians" method). For
// a few markers and a strip of samples, a table holds the strip's sums of products with every
// combination of genotypes. A row's genotypes are an index into it, so one vector addition does
// the work of several multiply-adds in each lane.
namespace sparsegs::grm {

/// Bytes in a table entry, and the alignment of every buffer that a kernel writes.
inline constexpr Index kLine = 64;
/// Bytes of results in one row of `sparse`.
inline constexpr Index kWideRow = 4 * kLine;
/// Columns in a strip of `integer`, whose entries hold two to a byte.
inline constexpr Index kIntegerWidth = 2 * kLine;

/// The tables of one pass over the rows: as many as stay in the first-level cache. Each covers
/// `kDepth` markers, of which the first is the lowest digit of an entry's number.
template <class FieldType, Index kRadixValue, Index kDepthValue, Index kTablesValue, Index kLines>
struct Pass {
  /// Holds an entry's distance from the start of its table, in units of `kUnit` bytes.
  using Field = FieldType;
  static constexpr Index kUnit = sizeof(Field) == 1 ? 8 : 1;
  static constexpr Index kRadix = kRadixValue;
  static constexpr Index kDepth = kDepthValue;
  static constexpr Index kTables = kTablesValue;
  static constexpr Index kTableBytes = kLines * kLine;
  static constexpr Index kMarkers = kTables * kDepth;
  /// A row's fields are read as this many 64-bit words.
  static constexpr Index kWords = (kTables * Index{sizeof(Field)} + 7) / 8;
};

/// Integer scores; a digit is the score plus 1.
using IntegerPass = Pass<std::uint8_t, 3, 3, 14, 27>;
/// Real scores where no row has a missing call, and where some do. The three spare lines spread
/// the entries without missing calls, which are used most, over the sets of the cache.
using CompletePass = Pass<std::uint16_t, 3, 4, 6, 81>;
using IncompletePass = Pass<std::uint16_t, 4, 3, 8, 64 + 3>;

/// The 2-bit codes of some samples at consecutive markers. Only `width` bytes a marker are read.
struct Strip {
  const std::uint8_t* bytes;
  Index stride;
  Index width;
  Index markers;
};

/// The rows' fields, laid out as [pass][row][word].
struct Indices {
  const std::uint64_t* words;
  Index pass_stride;
  Index rows;
};

/// Row i has the markers markers[starts[i]] ... markers[starts[i + 1] - 1].
struct Lists {
  const std::int32_t* starts;
  const std::uint16_t* markers;
  Index rows;
};

/// Turns a product of uncentred scores into weight * (product - of_row[i] - of_column[j]).
struct Centering {
  const double* of_row;
  const double* of_column;
  double weight;
};

/// `values` arguments hold four numbers a marker: one for each 2-bit code of a column, or for each
/// digit of a row.
template <class Real>
struct RealKernels {
  /// sums[i][j] += sum_k row_values[k][digit of i] * column_values[k][code of j]; kLine bytes a
  /// row.
  using Lookup = void (*)(Strip columns, const Real* column_values, Indices rows,
                          const Real* row_values, Real* sums);
  Lookup complete;
  Lookup incomplete;
  /// sums[i][j] += sum over row i's markers k of values[k][code of j]. `panel` is scratch space of
  /// kWideRow bytes a marker.
  void (*sparse)(Strip columns, const Real* values, Lists rows, Real* panel, Real* sums);
  /// Writes the centred products for some rows of what `integer` has counted over `markers`.
  void (*center)(const std::uint16_t* counts, Index rows, Index markers, Centering centering,
                 Real* sums);
};

/// Writes the fields of one pass, for rows rounded up to kLine. `digits` has one for each code.
using Encode = void (*)(Strip rows, const int* digits, std::uint64_t* words);

struct Kernels {
  Encode encode_integer;
  Encode encode_complete;
  Encode encode_incomplete;
  /// Adds the products of integer scores to kIntegerWidth `counts` a row, in a form that `center`
  /// reads. `digits` has one for each 2-bit code. `partial` is scratch space of a byte a count.
  void (*integer)(Strip columns, const int* digits, Indices rows, std::uint8_t* partial,
                  std::uint16_t* counts);
  /// sums[j] += sum_k values[k][code of j], for `width` rounded up to 8 bytes.
  void (*total)(Strip columns, const double* values, double* sums);
  RealKernels<float> floats;
  RealKernels<double> doubles;
};

}  // namespace sparsegs::grm
