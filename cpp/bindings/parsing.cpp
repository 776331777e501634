#include "files/parsing.hpp"

#include <algorithm>
#include <map>
#include <stdexcept>
#include <string>
#include <utility>

#include "convert.hpp"
#include "files/fields.hpp"
#include "files/packing.hpp"
#include "files/site.hpp"
#include "module.hpp"

namespace sparsegs::bindings {
namespace {

using parsing::Block;
using parsing::Calls;
using parsing::Dialect;
using parsing::Line;
using parsing::Outcome;

constexpr Index kMaxFields = Index{1} << 30;

Dialect to_dialect(const py::object& source) {
  const std::map<std::string, Calls> kinds = {
      {"numbers", Calls::kNumbers}, {"digits", Calls::kDigits}, {"fractions", Calls::kFractions},
      {"letters", Calls::kLetters}, {"GT", Calls::kVcfCalls},   {"DS", Calls::kVcfDosages}};
  const auto kind = kinds.find(source.attr("calls").cast<std::string>());
  if (kind == kinds.end()) throw std::invalid_argument("unknown kind of calls");
  Dialect dialect{kind->second,
                  source.attr("separator").cast<char>(),
                  source.attr("labels").cast<Index>(),
                  source.attr("width").cast<Index>(),
                  source.attr("lowest").cast<int>(),
                  source.attr("ploidy").cast<int>(),
                  source.attr("missing_words").cast<std::vector<std::string>>(),
                  source.attr("missing_numbers").cast<std::vector<double>>(),
                  source.attr("stray_codes").cast<std::vector<double>>(),
                  source.attr("position").cast<Index>()};
  if (const py::object bcf = source.attr("bcf"); !bcf.is_none()) {
    dialect.bcf = true;
    dialect.call_key = bcf.attr("call_key").cast<Index>();
    dialect.dosage_key = bcf.attr("dosage_key").cast<Index>();
  }
  if (std::min<Index>({dialect.labels, dialect.width, dialect.ploidy}) < 0 ||
      std::max(dialect.labels, dialect.width) > kMaxFields || dialect.position >= dialect.labels ||
      (dialect.bcf && dialect.labels <= parsing::kAlternatives)) {
    throw std::invalid_argument("labels, width, ploidy or position is out of range");
  }
  return dialect;
}

// Returns the rows of the lines that gave one.
template <class Cell>
py::array parse_rows(Block& block, const Dialect& dialect, Index columns, int threads) {
  py::array_t<Cell> rows({block.rows, columns});
  Cell* data = rows.mutable_data();
  const Workers workers(interruptible(threads));
  Index kept = 0;
  {
    const py::gil_scoped_release release;
    parsing::parse_lines(block, dialect, data, workers);
    for (const Line& line : block.lines) {
      if (line.outcome != Outcome::kRow) continue;
      if (line.row > kept) std::copy_n(data + line.row * columns, columns, data + kept * columns);
      ++kept;
    }
  }
  return rows[py::slice(0, kept, 1)].template cast<py::array>();
}

py::object to_text(std::string_view field, bool quoted) {
  py::str text(field.data(), field.size());
  return quoted ? text.attr("replace")("\"\"", "\"") : std::move(text);
}

// A list of texts for each label number in `wanted`. Repeats, such as chromosomes, share a string.
py::list label_columns(const Block& block, const Dialect& dialect, const std::vector<Index>& wanted,
                       bool quoted) {
  const auto is_row = [](const Line& line) { return line.outcome == Outcome::kRow; };
  const auto rows = std::count_if(block.lines.begin(), block.lines.end(), is_row);
  py::list columns;
  for (const Index label : wanted) {
    if (label < 0 || label >= dialect.labels) throw std::invalid_argument("no such label");
    py::list column(rows);
    py::object text = py::str();
    std::string_view last;
    Index row = 0;
    for (const Line& line : block.lines) {
      if (!is_row(line)) continue;
      const std::string_view field = block.labels[line.row * dialect.labels + label];
      if (field != last) text = to_text(field, quoted);
      last = field;
      PyList_SET_ITEM(column.ptr(), row++, text.inc_ref().ptr());
    }
    columns.append(column);
  }
  return columns;
}

// An array of objects with each label as a plain `str`.
py::array text_array(const py::list& labels) {
  py::array texts(py::dtype("O"), static_cast<Index>(labels.size()));
  auto** slots = static_cast<PyObject**>(texts.mutable_data());
  for (Index i = 0; i < texts.size(); ++i) {
    py::object label = labels[i];
    if (PyUnicode_CheckExact(label.ptr()) == 0) label = py::str(py::handle(label));
    Py_XDECREF(std::exchange(slots[i], label.release().ptr()));
  }
  return texts;
}

// One label of each row as a number; NaN where it is none.
py::array_t<double> label_numbers(const Block& block, const Dialect& dialect, Index label) {
  std::vector<double> numbers;
  for (const Line& line : block.lines) {
    if (line.outcome != Outcome::kRow) continue;
    const std::string_view field = block.labels[line.row * dialect.labels + label];
    numbers.push_back(parsing::to_number(field).value_or(kMissing));
  }
  return py::array_t<double>(static_cast<Index>(numbers.size()), numbers.data());
}

std::string_view to_bytes(const py::buffer_info& buffer) {
  if (buffer.ndim != 1 || buffer.itemsize != 1 || buffer.strides[0] != 1) {
    throw std::invalid_argument("expected contiguous bytes");
  }
  return {static_cast<const char*>(buffer.ptr), static_cast<size_t>(buffer.size)};
}

// The kind, the line's number, the call's number, the line's text and the cell's.
py::tuple to_fault(const Line& line, const Dialect& dialect) {
  static const std::map<Outcome, std::string> kinds = {
      {Outcome::kFewFields, "fields"},      {Outcome::kManyFields, "fields"},
      {Outcome::kNotACall, "call"},         {Outcome::kOutOfRange, "range"},
      {Outcome::kFractional, "fractional"}, {Outcome::kHigherPloidy, "ploidy"},
      {Outcome::kNoCalls, "no calls"},      {Outcome::kDamaged, "damaged"}};
  return py::make_tuple(kinds.at(line.outcome), line.number, line.column,
                        py::bytes(dialect.bcf ? "" : line.text), py::bytes(line.cell));
}

py::dict parse_block(const py::buffer& source, const py::object& description, Index skip,
                     const std::vector<Index>& wanted, const py::dtype& dtype, int threads) {
  const py::buffer_info buffer = source.request();
  const std::string_view text = to_bytes(buffer);
  const Dialect dialect = to_dialect(description);
  Block block = dialect.bcf ? parsing::split_records(text, dialect)
                            : parsing::split_lines(text, skip, dialect);
  py::dict result;
  if (dtype.equal(py::dtype::of<std::uint8_t>())) {
    const Index bytes = packing::packed_bytes(dialect.width);
    result["rows"] = parse_rows<std::uint8_t>(block, dialect, bytes, threads);
  } else if (dtype.equal(py::dtype::of<float>())) {
    result["rows"] = parse_rows<float>(block, dialect, dialect.width, threads);
  } else if (dtype.equal(py::dtype::of<double>())) {
    result["rows"] = parse_rows<double>(block, dialect, dialect.width, threads);
  } else {
    throw std::invalid_argument("expected uint8, float32 or float64");
  }
  py::list faults;
  std::string alleles;
  Index coded_missing = 0;
  Index relabelled = 0;
  Index many_alleles = 0;
  for (const Line& line : block.lines) {
    if (line.outcome == Outcome::kRow) {
      coded_missing += line.coded_missing;
      relabelled += line.relabelled ? 1 : 0;
      if (dialect.calls == Calls::kLetters) alleles.append(line.alleles.data(), 2);
    } else if (line.outcome == Outcome::kManyAlleles) {
      ++many_alleles;
    } else if (line.outcome != Outcome::kEmpty) {
      faults.append(to_fault(line, dialect));
    }
  }
  result["labels"] =
      label_columns(block, dialect, wanted, !dialect.bcf && text.find('"') != text.npos);
  if (dialect.position >= 0) result["positions"] = label_numbers(block, dialect, dialect.position);
  result["faults"] = faults;
  result["lines"] = block.line_count;
  result["alleles"] = alleles;
  result["coded_missing"] = coded_missing;
  result["relabelled"] = relabelled;
  result["many_alleles"] = many_alleles;
  return result;
}

}  // namespace

void bind_parsing(py::module_& module) {
  module.def("parse_block", &parse_block, py::arg("text"), py::arg("dialect"), py::arg("skip"),
             py::arg("wanted"), py::arg("dtype"), py::arg("threads") = 0);
  module.def("text_array", &text_array, py::arg("labels"));
  module.def(
      "whole_bcf_records",
      [](const py::buffer& source) { return parsing::whole_records(to_bytes(source.request())); },
      py::arg("bytes"));
}

}  // namespace sparsegs::bindings
