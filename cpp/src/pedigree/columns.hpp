#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "sparsegs/inputs.hpp"

namespace sparsegs {

/// Some columns of a table whose cells are all names of one kind. Empty rows are left out.
struct NamedColumns {
  /// The distinct cells in the order in which they are met, as views of the text. The first is "".
  std::vector<std::string_view> names;
  /// For each row, the position in `names` of each wanted cell; 0 where the row is too short.
  std::vector<std::int32_t> codes;
  /// For each row: its line from 1, its number of cells, and that without empty ones at its end.
  std::vector<std::int32_t> shapes;
};

/// Reads the `wanted` columns, numbered from 0, below the first `skip` lines. The separator ' '
/// stands for any run of spaces and tabs. A quoted cell of another column may hold line breaks.
NamedColumns named_columns(std::string_view text, char separator, const std::vector<Index>& wanted,
                           Index skip);

}  // namespace sparsegs
