#include "kernels/grm.hpp"

#include <cstring>

#include "kernels/dispatch.hpp"
#include "kernels/variants/tables.hpp"

namespace sparsegs::grm {
namespace {

using Bytes = Vector<std::uint8_t>;
using Shorts = Vector<std::uint16_t>;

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
