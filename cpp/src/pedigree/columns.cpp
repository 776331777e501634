#include "pedigree/columns.hpp"

#include <algorithm>
#include <functional>
#include <stdexcept>
#include <string>

#include "files/fields.hpp"

namespace sparsegs {
namespace {

constexpr std::size_t kMostCells = std::size_t{1} << 30;

/// Numbers the cells in the order in which they are met. A table that stays at least half empty
/// holds each distinct cell's hash and number; it is fetched some cells ahead of its use.
void number_cells(const std::vector<std::string_view>& cells, NamedColumns& table) {
  struct Slot {
    std::uint32_t hash = 0;
    std::int32_t code = 0;
  };
  constexpr std::size_t kAhead = 16;
  std::vector<std::uint32_t> hashes(cells.size() + kAhead);
  for (std::size_t k = 0; k < cells.size(); ++k)
    hashes[k] = static_cast<std::uint32_t>(std::hash<std::string_view>()(cells[k]));
  std::vector<Slot> slots(1024);
  table.names.assign(1, std::string_view(""));
  table.codes.resize(cells.size());
  for (std::size_t k = 0; k < cells.size(); ++k) {
    if (cells[k].empty()) continue;
    if (2 * table.names.size() > slots.size()) {
      std::vector<Slot> larger(4 * slots.size());
      for (const Slot& slot : slots) {
        std::size_t place = slot.hash & (larger.size() - 1);
        while (slot.code > 0 && larger[place].code > 0) place = (place + 1) & (larger.size() - 1);
        if (slot.code > 0) larger[place] = slot;
      }
      slots = std::move(larger);
    }
    const std::size_t mask = slots.size() - 1;
    __builtin_prefetch(&slots[hashes[k + kAhead] & mask]);
    std::size_t place = hashes[k] & mask;
    while (slots[place].code > 0 &&
           (slots[place].hash != hashes[k] || table.names[slots[place].code] != cells[k])) {
      place = (place + 1) & mask;
    }
    if (slots[place].code == 0) {
      slots[place] = {hashes[k], static_cast<std::int32_t>(table.names.size())};
      table.names.push_back(cells[k]);
    }
    table.codes[k] = slots[place].code;
  }
}

/// Whether the last cell of a row so far begins with a quote that is still open.
bool ends_in_quotes(std::string_view row, char separator) {
  if (row.find('"') == std::string_view::npos) return false;
  std::string_view last;
  parsing::Fields fields(row, separator);
  while (const auto cell = fields.next()) last = *cell;
  return !last.empty() && last.front() == '"' && std::count(last.begin(), last.end(), '"') % 2 == 1;
}

}  // namespace

NamedColumns named_columns(std::string_view text, char separator, const std::vector<Index>& wanted,
                           Index skip) {
  constexpr Index kMostLinesInRow = 100;
  const auto lines = static_cast<std::size_t>(std::count(text.begin(), text.end(), '\n') + 1);
  if (lines * (wanted.size() + 1) > kMostCells) throw std::invalid_argument("too many lines");
  NamedColumns table;
  std::vector<std::string_view> cells;
  cells.reserve(lines * wanted.size());
  table.shapes.reserve(3 * lines);
  const auto line_end = [&](std::size_t from) {
    return std::min(text.find('\n', from), text.size());
  };
  std::int32_t line = 0;
  for (std::size_t begin = 0, end = 0; begin < text.size(); begin = end + 1) {
    end = line_end(begin);
    const std::int32_t first_line = ++line;
    if (line <= skip) continue;
    for (; ends_in_quotes(text.substr(begin, end - begin), separator); ++line) {
      if (end == text.size() || line - first_line == kMostLinesInRow)
        throw std::invalid_argument("line " + std::to_string(first_line) +
                                    " has an unclosed quote");
      end = line_end(end + 1);
    }
    const std::size_t row = cells.size();
    cells.resize(row + wanted.size());
    std::int32_t count = 0;
    std::int32_t filled = 0;
    parsing::Fields fields(text.substr(begin, end - begin), separator);
    while (const auto cell = fields.next()) {
      for (std::size_t k = 0; k < wanted.size(); ++k) {
        if (wanted[k] != count) continue;
        if (line > first_line && cell->find('\n') != std::string_view::npos)
          throw std::invalid_argument("line " + std::to_string(first_line) + " has a stray quote");
        cells[row + k] = *cell;
      }
      ++count;
      if (!cell->empty()) filled = count;
    }
    if (filled == 0) {
      cells.resize(row);
    } else {
      table.shapes.insert(table.shapes.end(), {first_line, count, filled});
    }
  }
  number_cells(cells, table);
  return table;
}

}  // namespace sparsegs
