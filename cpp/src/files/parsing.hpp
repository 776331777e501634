#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "sparsegs/inputs.hpp"
#include "workers.hpp"

/// Files whose lines, or BCF records, hold some labels and then a row of genotypes.
namespace sparsegs::parsing {

enum class Calls : std::uint8_t {
  kNumbers,     ///< A number in each field.
  kDigits,      ///< BLUPF90: one field with a digit for each call.
  kFractions,   ///< BLUPF90: one field with four characters for each call, as in 0.501.25.
  kLetters,     ///< HapMap: the second label names the alleles.
  kVcfCalls,    ///< GT, or DS on a line without it.
  kVcfDosages,  ///< DS, or GT on a line without it.
};

struct Dialect {
  Calls calls = Calls::kNumbers;
  char separator = ' ';
  Index labels = 0;                        ///< Fields before the first call.
  Index width = 0;                         ///< Calls on a line.
  int lowest = 0;                          ///< The number that stands for no copies.
  int ploidy = 2;                          ///< 0 allows any number.
  std::vector<std::string> missing_words;  ///< In lower case.
  std::vector<double> missing_numbers;     ///< Missing wherever they stand.
  std::vector<double> stray_codes;         ///< Missing unless they are possible counts.
  Index position = -1;                     ///< The label that is a base pair, if one is.
  bool bcf = false;                        ///< Records, whose labels are those of VCF.
  Index call_key = -1;                     ///< BCF: the number of GT in the header.
  Index dosage_key = -1;                   ///< BCF: that of DS.
};

enum class Outcome : std::uint8_t {
  kRow,
  kEmpty,
  kManyAlleles,
  kFewFields,
  kManyFields,
  kNotACall,
  kOutOfRange,
  kFractional,  ///< Valid, but not for 2-bit storage.
  kHigherPloidy,
  kNoCalls,  ///< Neither GT nor DS.
  kDamaged,  ///< Bytes that are no BCF record.
};

struct Line {
  std::string_view text;
  Index number = 0;  ///< From 0, counting empty lines too.
  Index row = -1;    ///< In the output; -1 for a line that cannot give one.
  Outcome outcome = Outcome::kRow;
  Index column = 0;  ///< The call at fault.
  std::string cell;
  Index coded_missing = 0;        ///< Numbers that were read as missing.
  std::array<char, 2> alleles{};  ///< HapMap: the counted allele, then the other.
  bool relabelled = false;        ///< HapMap: the calls disagree with the named alleles.
};

struct Block {
  std::vector<Line> lines;               ///< Those that are not empty.
  std::vector<std::string_view> labels;  ///< Of each row in turn.
  std::vector<char> numerals;            ///< BCF: the text of labels that are stored as numbers.
  Index line_count = 0;
  Index rows = 0;
};

/// Cuts text at LF, CRLF and CR, and leaves out the first `skip` lines. Since a row is given only
/// to a line with a byte for each field, the output is never much larger than the text.
Block split_lines(std::string_view text, Index skip, const Dialect& dialect);

/// The number of leading bytes that make up whole BCF records.
size_t whole_records(std::string_view bytes);

/// As `split_lines`, for BCF records, up to the first damaged one. The chromosome's label is its
/// number in the header.
Block split_records(std::string_view bytes, const Dialect& dialect);

/// Sets each line's outcome and fills its row. For `Cell = uint8_t` rows are packed at two bits a
/// call; for float and double they have `width` values.
template <class Cell>
void parse_lines(Block& block, const Dialect& dialect, Cell* out, const Workers& workers);

}  // namespace sparsegs::parsing
