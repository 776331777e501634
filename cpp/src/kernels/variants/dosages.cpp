#include "kernels/dosages.hpp"

#include <cstdint>
#include <cstring>
#include <type_traits>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "kernels/dispatch.hpp"
#include "kernels/variants/vector.hpp"

// A product of two strips takes one level of Strassen's method: each strip is cut into two halves
// of its samples and two of its markers, and seven products of sums of these parts replace eight.
namespace sparsegs::grm {
namespace {

// The nearest whole number, for magnitudes below 2^51.
template <class T>
T rounded(T value) {
  constexpr double kShift = 0x1.8p52;
  return value + kShift - kShift;
}

void tally(const double* counts, Index size, double steps, Index lanes, double* sums, double* calls,
           Extremes* extremes) {
  using Doubles = Vector<double>;
  constexpr Index kWidth = kBytes / sizeof(double);
  const auto add = [](double* target, Doubles terms) {
    terms += load<Doubles>(target);
    std::memcpy(target, &terms, sizeof terms);
  };
  Doubles lowest = {};
  Doubles highest = {};
  Doubles off_grid = {};
  for (Index i = 0; i < size; i += kWidth) {
    const auto count = load<Doubles>(counts + i);
    const auto called = count == count;  // NOLINT(misc-redundant-expression)
    Doubles rest = steps * count - rounded(steps * count);
    rest *= rest;
    lowest = count < lowest ? count : lowest;
    highest = count > highest ? count : highest;
    off_grid = rest > off_grid ? rest : off_grid;
    add(sums + (i & (lanes - 1)), called ? count : Doubles{});
    add(calls + (i & (lanes - 1)), called ? 1 + Doubles{} : Doubles{});
  }
  for (Index l = 0; l < kWidth; ++l) {
    if (lowest[l] < extremes->lowest) extremes->lowest = lowest[l];
    if (highest[l] > extremes->highest) extremes->highest = highest[l];
    if (off_grid[l] > extremes->off_grid) extremes->off_grid = off_grid[l];
  }
}

constexpr Index kProducts = 7;
// Words of a sample in each of the seven operands, at most.
constexpr Index kSteps = 256;

// A word holds one real score or two 16-bit ones, whose products add up exactly modulo 2^32.
template <class Lane>
constexpr bool kPairs = std::is_integral_v<Lane>;
template <class Lane>
using Word = std::conditional_t<kPairs<Lane>, std::uint32_t, Lane>;
template <class Lane>
constexpr Index kPerWord = kPairs<Lane> ? 2 : 1;

// The operands of a strip. Each is cut into panels of samples, as wide as their side of the tile
// that stays in registers.
template <class Lane, bool kRows>
struct alignas(64) Packed {
  static constexpr Index kSamples = kRows ? (kPairs<Lane> ? 32 : 24) : 256 / sizeof(Word<Lane>);
  static constexpr Index kHalf = kSamples / 2;
  static constexpr Index kPanel = kRows ? (kPairs<Lane> ? 4 : 6) : 2 * kBytes / sizeof(Word<Lane>);
  static constexpr Index kPanelLanes = kPanel * kPerWord<Lane>;

  // The spare line keeps the panels from competing for the same sets of the cache.
  Lane panels[kProducts][kHalf / kPanel][kSteps * kPanelLanes + 64 / sizeof(Lane)];
  // For pairs: each sample's own terms in `multiply_tile`, and what centres and scales the product.
  Word<Lane> own_terms[kProducts][kHalf];
  double offsets[kSamples];
  double weight;
  Index steps;
};

// The parts a (first samples) and b (the others) at the first markers, and c and d at the others.
template <bool kRows, class T>
[[gnu::always_inline]] inline T operand(Index product, T a, T b, T c, T d) {
  const T rows[] = {T(a + d), T(b + d), a, d, T(a + c), T(b - a), T(c - d)};
  const T columns[] = {T(a + d), a, T(b - d), T(c - a), d, T(a + b), T(c + d)};
  return kRows ? rows[product] : columns[product];
}

// Writes a marker's scores: real ones centred and weighted, and whole ones raw.
template <Index kSamples, class Lane>
void score(Marker marker, double steps, double* __restrict raw, double* __restrict offsets,
           Word<Lane>* __restrict out) {
  if constexpr (kPairs<Lane>) {
    // With centres c, (x - c)'(y - c) = x'y - c'(x - c / 2) - c'(y - c / 2).
    const double center = steps * marker.center;
    for (Index i = 0; i < kSamples; ++i) {
      const double whole = rounded(steps * raw[i]);
      offsets[i] += center * (whole - center / 2);
      out[i] = static_cast<std::int32_t>(whole);
    }
  } else {
    // Each side takes the root of the weight, so that operands add up terms of like size.
    const double root = __builtin_sqrt(marker.weight);
    for (Index i = 0; i < kSamples; ++i)
      raw[i] = __builtin_isnan(raw[i]) ? marker.expected : raw[i];
    for (Index i = 0; i < kSamples; ++i)
      out[i] = static_cast<Lane>(root * (raw[i] - marker.center));
  }
}

template <bool kRows>
void add_own_terms(Packed<std::int16_t, kRows>& packed) {
  using Strip = Packed<std::int16_t, kRows>;
  constexpr Index kWidth = Strip::kPanelLanes;
  for (Index m = 0; m < kProducts; ++m) {
    for (Index p = 0; p < Strip::kHalf / Strip::kPanel; ++p) {
      std::uint32_t sums[kWidth] = {};
      const std::int16_t* lanes = packed.panels[m][p];
      for (Index s = 0; s < packed.steps; s += 2, lanes += 2 * kWidth) {
#pragma GCC unroll 1
        for (Index l = 0; l < kWidth; ++l) sums[l] += lanes[l] * lanes[kWidth + l];
      }
      for (Index i = 0; i < Strip::kPanel; ++i) {
        packed.own_terms[m][p * Strip::kPanel + i] = sums[2 * i] + sums[2 * i + 1];
      }
    }
  }
}

template <class Lane, bool kRows>
void pack(Source source, void* out) {
  using Strip = Packed<Lane, kRows>;
  constexpr Index kHalf = Strip::kHalf * kPerWord<Lane>;
  constexpr Index kPerStep = 2 * kPerWord<Lane>;
  auto& packed = *static_cast<Strip*>(out);
  double offsets[Strip::kSamples] = {};
  packed.steps = (source.markers + 2 * kPerStep - 1) / (2 * kPerStep) * 2;
  for (Index s = 0; s < packed.steps; ++s) {
    Word<Lane> words[kPerStep][Strip::kSamples];
    alignas(64) double raw[kPerStep][Strip::kSamples];
    Marker markers[kPerStep];
    const Index left = source.markers - s * kPerStep;
    for (Index h = 0; h < kPerStep && h < left; ++h) {
      markers[h] = source.read(source.context, s * kPerStep + h, raw[h]);
    }
    for (Index h = 0; h < kPerStep; ++h) {
      if (h < left) {
        score<Strip::kSamples, Lane>(markers[h], source.steps, raw[h], offsets, words[h]);
      } else {
        std::memset(words[h], 0, sizeof words[h]);
      }
    }
    if constexpr (kPairs<Lane>) {
      if (s == 0) packed.weight = markers[0].weight / (source.steps * source.steps);
      for (Index h = 0; h < 2; ++h) {
        for (Index i = 0; i < Strip::kSamples; ++i) {
          words[h][i] = (words[h][i] & 0xFFFF) | words[2 + h][i] << 16;
        }
      }
    }
    Lane lanes[2][2 * kHalf];
    std::memcpy(lanes, words, sizeof lanes);
#pragma GCC unroll 7
    for (Index m = 0; m < kProducts; ++m) {
      Lane sums[kHalf];
      for (Index l = 0; l < kHalf; ++l) {
        sums[l] =
            operand<kRows>(m, lanes[0][l], lanes[0][kHalf + l], lanes[1][l], lanes[1][kHalf + l]);
      }
      for (Index p = 0; p < Strip::kHalf / Strip::kPanel; ++p) {
        std::memcpy(packed.panels[m][p] + s * Strip::kPanelLanes, sums + p * Strip::kPanelLanes,
                    Strip::kPanelLanes * sizeof(Lane));
      }
    }
  }
  if constexpr (kPairs<Lane>) {
    add_own_terms(packed);
    std::memcpy(packed.offsets, offsets, sizeof offsets);
  }
}

// Rows come from the last cache, and are fetched this many bytes early.
constexpr Index kAhead = 1024;
// Vectors from one row of a product to the next.
constexpr Index kStride = 128 / kBytes;

template <class Real>
[[gnu::noinline]] void multiply_tile(const Real* rows, const Vector<Real>* columns, Index steps,
                                     Vector<Real>* out) {
  Vector<Real> sums[6][2] = {};
  for (Index s = 0; s < steps; s += 2, rows += 12, columns += 4) {
    __builtin_prefetch(rows + kAhead / sizeof(Real));
    for (Index h = 0; h < 2; ++h) {
#pragma GCC unroll 6
      for (Index r = 0; r < 6; ++r) {
        for (Index v = 0; v < 2; ++v) sums[r][v] += rows[6 * h + r] * columns[2 * h + v];
      }
    }
  }
#pragma GCC unroll 6
  for (Index r = 0; r < 6; ++r) {
    for (Index v = 0; v < 2; ++v) out[r * kStride + v] = sums[r][v];
  }
}

#ifdef __SSE2__
using Decimal = std::int16_t;
using Pairs = Vector<std::uint32_t>;

Pairs multiply_pairs(Vector<Decimal> left, Vector<Decimal> right) {
#if defined(__AVX512F__)
  return reinterpret_cast<Pairs>(_mm512_madd_epi16(load<__m512i>(&left), load<__m512i>(&right)));
#elif defined(__AVX2__)
  return reinterpret_cast<Pairs>(_mm256_madd_epi16(load<__m256i>(&left), load<__m256i>(&right)));
#else
  return reinterpret_cast<Pairs>(_mm_madd_epi16(load<__m128i>(&left), load<__m128i>(&right)));
#endif
}

// Winograd's inner product trades half of the multiplications for additions, which more units can
// do: (x0 + y1)(x1 + y0) is x0 y0 + x1 y1, plus the own terms x0 x1 and y0 y1.
[[gnu::noinline]] void multiply_tile(const Decimal* rows, const Vector<Decimal>* columns,
                                     Index steps, Pairs* out) {
  const auto repeated = [](const Decimal* pair) {
    return reinterpret_cast<Vector<Decimal>>(splat(load<float>(pair)));
  };
  Pairs sums[4][2] = {};
  for (const Decimal* end = rows + 8 * steps; rows != end; rows += 16, columns += 4) {
    __builtin_prefetch(rows + kAhead / sizeof(Decimal));
    Vector<Decimal> y[] = {columns[0], columns[1], columns[2], columns[3]};
#pragma GCC unroll 6
    for (Index r = 0; r < 4; ++r) {
      const auto x0 = repeated(rows + 2 * r);
      const auto x1 = repeated(rows + 8 + 2 * r);
      for (Index v = 0; v < 2; ++v) {
        sums[r][v] += multiply_pairs(x0 + y[2 + v], x1 + y[v]);
        settle(sums[r][v]);
      }
    }
  }
#pragma GCC unroll 6
  for (Index r = 0; r < 4; ++r) {
    for (Index v = 0; v < 2; ++v) out[r * kStride + v] = sums[r][v];
  }
}
#endif

template <class Lane, class Real>
void multiply(const void* packed_rows, const void* packed_columns, Real* __restrict out) {
  using Rows = Packed<Lane, true>;
  using Columns = Packed<Lane, false>;
  const auto& rows = *static_cast<const Rows*>(packed_rows);
  const auto& columns = *static_cast<const Columns*>(packed_columns);
  alignas(64) Word<Lane> products[kProducts][Rows::kHalf][Columns::kHalf];
  for (Index m = 0; m < kProducts; ++m) {
    for (Index j = 0; j < Columns::kHalf; j += Columns::kPanel) {
      for (Index i = 0; i < Rows::kHalf; i += Rows::kPanel) {
        multiply_tile(rows.panels[m][i / Rows::kPanel],
                      reinterpret_cast<const Vector<Lane>*>(columns.panels[m][j / Columns::kPanel]),
                      rows.steps, reinterpret_cast<Vector<Word<Lane>>*>(&products[m][i][j]));
      }
    }
  }
  const auto write = [&](Index i, Index j, Word<Lane> sum) {
    if constexpr (kPairs<Lane>) {
      const double offset = rows.offsets[i] + columns.offsets[j];
      out[i * Columns::kSamples + j] =
          static_cast<Real>(rows.weight * (static_cast<std::int32_t>(sum) - offset));
    } else {
      out[i * Columns::kSamples + j] = sum;
    }
  };
  for (Index i = 0; i < Rows::kHalf; ++i) {
    for (Index j = 0; j < Columns::kHalf; ++j) {
      const auto p = [&](Index m) {
        return products[m][i][j] -
               (kPairs<Lane> ? rows.own_terms[m][i] + columns.own_terms[m][j] : 0);
      };
      write(i, j, p(0) + (p(3) - p(4) + p(6)));
      write(i, j + Columns::kHalf, p(2) + p(4));
      write(i + Rows::kHalf, j, p(1) + p(3));
      write(i + Rows::kHalf, j + Columns::kHalf, p(0) + (p(2) - p(1) + p(5)));
    }
  }
}

template <class Lane, bool kRows>
constexpr Side kSide = {Packed<Lane, kRows>::kSamples, sizeof(Packed<Lane, kRows>),
                        pack<Lane, kRows>};

template <class Lane, class Real>
constexpr Multiplier<Real> kMultiplier = {2 * kSteps * kPerWord<Lane>, kSide<Lane, true>,
                                          kSide<Lane, false>, multiply<Lane, Real>};

template <class Real>
#ifdef __SSE2__
constexpr Multipliers<Real> kMultipliers = {kMultiplier<Real, Real>, kMultiplier<Decimal, Real>};
#else
constexpr Multipliers<Real> kMultipliers = {kMultiplier<Real, Real>, kMultiplier<Real, Real>};
#endif

}  // namespace
}  // namespace sparsegs::grm

template <>
const sparsegs::grm::DenseKernels&
sparsegs::kernel_table<sparsegs::grm::DenseKernels, sparsegs::Variant::SPARSEGS_VARIANT>() {
  static constexpr grm::DenseKernels kTable = {grm::tally, grm::kMultipliers<float>,
                                               grm::kMultipliers<double>};
  return kTable;
}
