#pragma once

#include <cstdint>
#include <string_view>

#include "files/row_parser.hpp"

/// What the calls of a site mean, whether they were written as VCF or as BCF.
namespace sparsegs::parsing {

/// The places of a site's labels, which are VCF's first columns.
enum SiteLabel : std::uint8_t { kChromosome, kPosition, kName, kReference, kAlternatives };

/// One individual's GT.
struct Call {
  Index ploidy = 0;
  Index copies = 0;
  bool missing = false;
  bool valid = true;
};

inline constexpr Call kAbsentCall{1, 0, true};

/// Marks a call that a fast path leaves to `Site::store`.
inline constexpr std::uint8_t kUnusual = kNoCall + 1;

/// A site with at most two alleles, and with GT, DS or both.
template <class Cell>
struct Site {
  Site(RowParser<Cell>& parser, std::string_view alternatives, bool has_calls, bool has_dosages)
      : row(parser),
        last_allele(alternatives == "." ? 0 : 1),
        dosages(!has_calls || (has_dosages && parser.dialect.calls == Calls::kVcfDosages)) {}

  /// Stores individual `i`. `store_dosage(scale)` is called only if DS is what counts.
  template <class StoreDosage>
  bool store(Index i, const Call& call, std::string_view text, const StoreDosage& store_dosage) {
    const Index ploidy = row.dialect.ploidy;
    if (!call.valid) return row.fail(Outcome::kNotACall, i, text);
    if (call.ploidy > ploidy && !call.missing) return row.fail(Outcome::kHigherPloidy, i, text);
    // A call of lower ploidy keeps its share of the allele: a haploid 1 counts as a homozygote.
    const double scale =
        call.missing ? 1 : static_cast<double>(ploidy) / static_cast<double>(call.ploidy);
    if (dosages) {
      if (!store_dosage(scale)) return false;
      // PLINK 2 leaves out a DS that equals the call.
      if (!row.is_missing(i)) return true;
    }
    if (call.missing) return row.store_missing(i);
    return row.store(i, scale * static_cast<double>(call.copies), text);
  }

  /// Stores a DS written as text. Its value is the 32-bit number that a BCF would hold.
  bool store_dosage(Index i, std::string_view text, double scale) {
    const auto number = to_number(text);
    return number ? row.store_value(i, static_cast<float>(*number), text, scale)
                  : row.store_word(i, text);
  }

  RowParser<Cell>& row;
  int last_allele;
  bool dosages;
};

/// Reads the calls of a VCF line, whose labels have been consumed.
template <class Cell>
void parse_vcf(RowParser<Cell>& row, std::string_view alternatives, std::string_view format);

/// Reads the calls of a BCF record that `split_records` has given a row.
template <class Cell>
void parse_bcf(RowParser<Cell>& row, std::string_view alternatives);

}  // namespace sparsegs::parsing
