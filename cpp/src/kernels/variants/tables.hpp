#pragma once

#include <cstdint>
#include <cstring>

#include "kernels/grm.hpp"
#include "kernels/variants/vector.hpp"

// Reads 2-bit codes, and builds and indexes the tables of a pass.
namespace sparsegs::grm {
namespace {  // NOLINT(misc-anonymous-namespace-in-header)

constexpr Index kPerLine = kLine / kBytes;

// Copies the first kCount bytes of a marker's codes, padded with zeros, and prefetches for later.
template <Index kCount>
void read_codes(const Strip& strip, Index marker, std::uint8_t* codes) {
  constexpr Index kAhead = IntegerPass::kMarkers;
  const std::uint8_t* source = strip.bytes + marker * strip.stride;
  if (marker + kAhead < strip.markers) __builtin_prefetch(source + kAhead * strip.stride, 0, 2);
  if (strip.width >= kCount) {
    std::memcpy(codes, source, kCount);
  } else {
    for (Index b = 0; b < kCount; ++b) codes[b] = b < strip.width ? source[b] : 0;
  }
}

// Looks up the codes of the samples that fill `kVectors` vectors.
template <Index kVectors, class Real>
[[gnu::always_inline]] inline void decode_marker(const Strip& strip, Index marker,
                                                 const Real* values, Vector<Real>* out) {
  constexpr Index kWidth = kBytes / sizeof(Real);
  std::uint8_t codes[kVectors * kWidth / 4];
  read_codes<sizeof codes>(strip, marker, codes);
  if constexpr (sizeof(Real) == sizeof(float)) {
    const Floats table = load_table(values);
    for (int v = 0; v < kVectors; ++v) out[v] = decode(table, codes, v);
  } else {
    Vector<std::int64_t> low_bits = {};
    for (Index lane = 0; lane < kWidth; ++lane) low_bits[lane] = Index{1} << (2 * lane);
    const Vector<Real> zero = {};
    const Vector<Real> table[] = {values[0] - zero, values[1] - zero, values[2] - zero,
                                  values[3] - zero};
    std::int64_t word = 0;
    std::memcpy(&word, codes, sizeof codes);
    for (Index v = 0; v < kVectors; ++v) {
      const auto low = (word & (low_bits << (2 * kWidth * v))) == 0;
      const auto high = (word & (low_bits << (2 * kWidth * v + 1))) == 0;
      out[v] = high ? (low ? table[0] : table[1]) : (low ? table[2] : table[3]);
    }
  }
}

template <class Pass>
void encode(Strip rows, const int* digits, std::uint64_t* words) {
  constexpr Index kVectors = kLine / kLanes;
  constexpr Index kBits = 8 * sizeof(typename Pass::Field);
  constexpr Index kHalves = 2 * Pass::kWords;
  float values[Pass::kDepth][4];
  for (Index m = 0, place = kLine / Pass::kUnit; m < Pass::kDepth; ++m, place *= Pass::kRadix) {
    for (int code = 0; code < 4; ++code) values[m][code] = static_cast<float>(place * digits[code]);
  }
  for (Index b = 0; b < rows.width; b += kLine / 4, words += kLine * Pass::kWords) {
    const Strip rest = {rows.bytes + b, rows.stride, rows.width - b, rows.markers};
    Vector<std::uint32_t> halves[kHalves][kVectors] = {};
    for (Index t = 0; t < Pass::kTables; ++t) {
      Floats fields[kVectors] = {};
      for (Index m = 0; m < Pass::kDepth && t * Pass::kDepth + m < rows.markers; ++m) {
        Vector<float> terms[kVectors];
        decode_marker<kVectors>(rest, t * Pass::kDepth + m, values[m], terms);
        for (Index v = 0; v < kVectors; ++v) fields[v] += terms[v];
      }
      for (Index v = 0; v < kVectors; ++v) {
        const Integers whole = __builtin_convertvector(fields[v], Integers);
        halves[t * kBits / 32][v] |= reinterpret_cast<Vector<std::uint32_t>>(whole)
                                     << t * kBits % 32;
      }
    }
    std::uint32_t by_row[kHalves][kLine];
    std::memcpy(by_row, halves, sizeof halves);
    for (Index i = 0; i < kLine; ++i) {
      for (Index w = 0; w < Pass::kWords; ++w) {
        words[i * Pass::kWords + w] = by_row[2 * w][i] | std::uint64_t{by_row[2 * w + 1][i]} << 32;
      }
    }
  }
}

// Gives one row's entry of each table in turn. Loads are the limit, so fields are shifted out of
// whole words. The empty asm statements hide values from the compiler, which would otherwise spend
// instructions on shifts and addresses that the CPU does for free.
template <class Pass, class Lane>
struct Entries {
  const Vector<Lane>* tables;
  const std::uint64_t* words;
  std::uint64_t word = 0;

  [[gnu::always_inline]] void read(Index table, Vector<Lane>* entry) {
    const Index byte = table * Index{sizeof(typename Pass::Field)};
    if (byte % 2 == 0) word = byte % 8 == 0 ? words[byte / 8] : word >> 16;
    asm("" : "+r"(word));
    const Index field = static_cast<typename Pass::Field>(word >> 8 * (byte % 2));
    for (Index v = 0; v < kPerLine; ++v) {
      const auto* first = reinterpret_cast<const char*>(tables + v);
      asm("" : "+r"(first));
      entry[v] = *reinterpret_cast<const Vector<Lane>*>(first + table * Pass::kTableBytes +
                                                        field * Pass::kUnit);
    }
  }
};

// Fills the pass's tables; term(m, digit, v) is marker m's share of vector v of an entry.
template <class Pass, class Lane, class Term>
void fill_tables(Vector<Lane>* table, Index markers, Term term) {
  constexpr Index kRadix = Pass::kRadix;
  for (Index first = 0; first < Pass::kMarkers; first += Pass::kDepth) {
    for (Index v = 0; v < kPerLine; ++v) {
      Vector<Lane> terms[4][kRadix] = {};
      for (Index m = 0; m < Pass::kDepth; ++m) {
        if (first + m >= markers) continue;
        for (Index d = 0; d < kRadix; ++d) terms[m][d] = term(first + m, d, v);
      }
      Vector<Lane>* entry = table + v;
      for (Index high = 0; high < (Pass::kDepth == 4 ? kRadix * kRadix : kRadix); ++high) {
        const Vector<Lane> base = terms[3][high / kRadix] + terms[2][high % kRadix];
#pragma GCC unroll 16
        for (Index low = 0; low < kRadix * kRadix; ++low, entry += kPerLine) {
          *entry = base + terms[1][low / kRadix] + terms[0][low % kRadix];
        }
      }
    }
    table += Pass::kTableBytes / kBytes;
  }
}

}  // namespace
}  // namespace sparsegs::grm
