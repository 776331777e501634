#include "kernels/grm.hpp"

#include <cstring>

#include "kernels/dispatch.hpp"
#include "kernels/variants/vector.hpp"

namespace sparsegs::grm {
namespace {

constexpr Index kPerLine = kLine / kBytes;

using Bytes = Vector<std::uint8_t>;
using Shorts = Vector<std::uint16_t>;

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

// Writes the digits of a marker's even samples, one to a nibble, and then those of the odd ones.
void decode_digits(const Strip& strip, Index marker, const std::uint64_t* by_code, void* out) {
  constexpr std::uint64_t kLow = 0x5555555555555555;
  constexpr std::uint64_t kEven = 0x3333333333333333;
  using Words __attribute__((vector_size(kLine / 2), may_alias)) = std::uint64_t;
  Words codes;
  read_codes<sizeof codes>(strip, marker, reinterpret_cast<std::uint8_t*>(&codes));
  const Words low = (codes & kLow) | (codes & kLow) << 1;
  const Words high = (codes & ~kLow) | (codes & ~kLow) >> 1;
  const Words digits = (~high & ((~low & by_code[0]) | (low & by_code[1]))) |
                       (high & ((~low & by_code[2]) | (low & by_code[3])));
  static_cast<Words*>(out)[0] = digits & kEven;
  static_cast<Words*>(out)[1] = digits >> 2 & kEven;
}

Bytes shifted_down(Bytes value) {
  return reinterpret_cast<Bytes>(reinterpret_cast<Shorts>(value) >> 4);
}

// Two bytes of an entry hold the nibbles a, b, c and d, lowest first. Modulo 256, `plain` has the
// sums of a + 16 b and c + 16 d, and `shifted` those of b + 16 c and d, from which all four follow.
// The counts of a and b are left holding 256 times those of c and d as well.
[[gnu::always_inline]] inline void add_counts(Bytes plain, Bytes shifted, Shorts* counts) {
  const auto c = reinterpret_cast<Shorts>(shifted_down(plain)) & 0x00F0;
  const auto bd = reinterpret_cast<Shorts>(shifted - reinterpret_cast<Bytes>(c));
  const auto ac = reinterpret_cast<Shorts>(plain - reinterpret_cast<Bytes>(bd << 4 & 0xF0F0));
  counts[0] += ac;
  counts[kPerLine] += bd;
  counts[2 * kPerLine] += ac >> 8;
  counts[3 * kPerLine] += bd >> 8;
}

// One pass. Sums are carried from pass to pass in bytes, and widened before those overflow.
template <bool kCarried, bool kWidened>
[[gnu::noinline]] void add_nibbles(const Bytes* tables, const std::uint64_t* words, Index rows,
                                   Bytes* partial, Shorts* counts) {
  for (Index i = 0; i < rows; ++i, partial += 2 * kPerLine, counts += 4 * kPerLine) {
    Entries<IntegerPass, std::uint8_t> entries = {tables, words + i * IntegerPass::kWords};
    Bytes plain[kPerLine];
    Bytes shifted[kPerLine];
    for (Index v = 0; v < kPerLine; ++v) {
      plain[v] = kCarried ? partial[2 * v] : Bytes{};
      shifted[v] = kCarried ? partial[2 * v + 1] : Bytes{};
    }
#pragma GCC unroll 16
    for (Index t = 0; t < IntegerPass::kTables; t += 2) {
      Bytes first[kPerLine];
      Bytes second[kPerLine];
      entries.read(t, first);
      entries.read(t + 1, second);
      for (Index v = 0; v < kPerLine; ++v) {
        const Bytes both = first[v] + second[v];
        plain[v] += both;
        shifted[v] += shifted_down(both);
        settle(plain[v]);
        settle(shifted[v]);
      }
    }
    for (Index v = 0; v < kPerLine; ++v) {
      if constexpr (kWidened) {
        add_counts(plain[v], shifted[v], counts + v);
      } else {
        partial[2 * v] = plain[v];
        partial[2 * v + 1] = shifted[v];
      }
    }
  }
}

// A marker adds its product plus 1, which is at most 2, so a nibble holds the sum of two entries.
void integer(Strip columns, const int* digits, Indices rows, std::uint8_t* partial,
             std::uint16_t* counts) {
  constexpr Index kMarkers = IntegerPass::kMarkers;
  constexpr Index kPassesPerByte = 255 / (2 * kMarkers);
  alignas(kLine) Bytes tables[IntegerPass::kTables * IntegerPass::kTableBytes / kBytes];
  alignas(kLine) Bytes decoded[kMarkers][kPerLine];
  std::uint64_t by_code[4];
  for (int code = 0; code < 4; ++code) by_code[code] = digits[code] * 0x5555555555555555U;
  for (Index pass = 0; pass * kMarkers < columns.markers; ++pass) {
    const Index left = columns.markers - pass * kMarkers;
    for (Index m = 0; m < kMarkers && m < left; ++m) {
      decode_digits(columns, pass * kMarkers + m, by_code, decoded[m]);
    }
    fill_tables<IntegerPass, std::uint8_t>(tables, left, [&](Index m, Index d, Index v) -> Bytes {
      return d == 0 ? 0x22 - decoded[m][v] : d == 1 ? 0x11 + Bytes{} : decoded[m][v];
    });
    const bool carried = pass % kPassesPerByte != 0;
    const bool widened = (pass + 1) % kPassesPerByte == 0 || left <= kMarkers;
    const auto add = carried ? (widened ? add_nibbles<true, true> : add_nibbles<true, false>)
                             : (widened ? add_nibbles<false, true> : add_nibbles<false, false>);
    add(tables, rows.words + pass * rows.pass_stride, rows.rows, reinterpret_cast<Bytes*>(partial),
        reinterpret_cast<Shorts*>(counts));
  }
}

// Sample 8 l + s of a strip is counted in lane l of the s-th run of counts.
template <class Real>
void center(const std::uint16_t* counts, Index rows, Index markers, Centering centering,
            Real* __restrict sums) {
  constexpr Index kRun = kIntegerWidth / 8;
  for (Index i = 0; i < rows; ++i, counts += kIntegerWidth, sums += kIntegerWidth) {
    std::int16_t products[kIntegerWidth];
    for (Index l = 0; l < kRun; ++l) {
      for (Index s = 0; s < 4; ++s) {
        const std::uint16_t high = counts[(s + 4) * kRun + l];
        products[8 * l + s] =
            static_cast<std::int16_t>(counts[s * kRun + l] - 256 * high - markers);
        products[8 * l + s + 4] = static_cast<std::int16_t>(high - markers);
      }
    }
    for (Index j = 0; j < kIntegerWidth; ++j) {
      const double offset = centering.of_row[i] + centering.of_column[j];
      sums[j] = static_cast<Real>(centering.weight * (products[j] - offset));
    }
  }
}

template <class Pass, class Real>
[[gnu::noinline]] void add_entries(const Vector<Real>* tables, const std::uint64_t* words,
                                   Index rows, Vector<Real>* sums) {
  for (Index i = 0; i < rows; ++i, sums += kPerLine) {
    Entries<Pass, Real> entries = {tables, words + i * Pass::kWords};
    Vector<Real> sum[kPerLine];
#pragma GCC unroll 16
    for (Index t = 0; t < Pass::kTables; ++t) {
      Vector<Real> entry[kPerLine];
      entries.read(t, entry);
      for (Index v = 0; v < kPerLine; ++v) {
        sum[v] = t == 0 ? entry[v] : sum[v] + entry[v];
        settle(sum[v]);
      }
    }
    for (Index v = 0; v < kPerLine; ++v) sums[v] += sum[v];
  }
}

template <class Pass, class Real>
void lookup(Strip columns, const Real* column_values, Indices rows, const Real* row_values,
            Real* sums) {
  alignas(kLine) Vector<Real> tables[Pass::kTables * Pass::kTableBytes / kBytes];
  Vector<Real> decoded[Pass::kMarkers][kPerLine];
  for (Index pass = 0; pass * Pass::kMarkers < columns.markers; ++pass) {
    const Index first = pass * Pass::kMarkers;
    for (Index m = 0; m < Pass::kMarkers && first + m < columns.markers; ++m) {
      decode_marker<kPerLine>(columns, first + m, column_values + 4 * (first + m), decoded[m]);
    }
    fill_tables<Pass, Real>(tables, columns.markers - first, [&](Index m, Index digit, Index v) {
      return Vector<Real>{row_values[4 * (first + m) + digit] * decoded[m][v]};
    });
    add_entries<Pass, Real>(tables, rows.words + pass * rows.pass_stride, rows.rows,
                            reinterpret_cast<Vector<Real>*>(sums));
  }
}

template <class Real>
void sparse(Strip columns, const Real* values, Lists rows, Real* panel, Real* sums) {
  constexpr Index kVectors = kWideRow / kBytes;
  auto* decoded = reinterpret_cast<Vector<Real>*>(panel);
  auto* row = reinterpret_cast<Vector<Real>*>(sums);
  for (Index k = 0; k < columns.markers; ++k) {
    decode_marker<kVectors>(columns, k, values + 4 * k, decoded + k * kVectors);
  }
  for (Index i = 0; i < rows.rows; ++i, row += kVectors) {
    if (rows.starts[i] == rows.starts[i + 1]) continue;
    Vector<Real> sum[kVectors] = {};
    for (Index e = rows.starts[i]; e < rows.starts[i + 1]; ++e) {
      for (Index v = 0; v < kVectors; ++v) sum[v] += decoded[rows.markers[e] * kVectors + v];
    }
    for (Index v = 0; v < kVectors; ++v) row[v] += sum[v];
  }
}

void total(Strip columns, const double* values, double* sums) {
  constexpr Index kStep = 8;
  constexpr Index kVectors = 4 * kStep * sizeof(double) / kBytes;
  for (Index k = 0; k < columns.markers; ++k) {
    auto* sum = reinterpret_cast<Vector<double>*>(sums);
    for (Index b = 0; b < columns.width; b += kStep, sum += kVectors) {
      Vector<double> decoded[kVectors];
      const Strip rest = {columns.bytes + b, columns.stride, columns.width - b, columns.markers};
      decode_marker<kVectors>(rest, k, values + 4 * k, decoded);
      for (Index v = 0; v < kVectors; ++v) sum[v] += decoded[v];
    }
  }
}

template <class Real>
constexpr RealKernels<Real> kReal = {lookup<CompletePass, Real>, lookup<IncompletePass, Real>,
                                     sparse<Real>, center<Real>};

}  // namespace
}  // namespace sparsegs::grm

template <>
const sparsegs::grm::Kernels&
sparsegs::kernel_table<sparsegs::grm::Kernels, sparsegs::Variant::SPARSEGS_VARIANT>() {
  static constexpr grm::Kernels kTable = {grm::encode<grm::IntegerPass>,
                                          grm::encode<grm::CompletePass>,
                                          grm::encode<grm::IncompletePass>,
                                          grm::integer,
                                          grm::total,
                                          grm::kReal<float>,
                                          grm::kReal<double>};
  return kTable;
}
