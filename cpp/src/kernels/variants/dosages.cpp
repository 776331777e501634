#include "kernels/dosages.hpp"

#include <cstdint>
#include <cstring>

#include "kernels/dispatch.hpp"
#include "kernels/variants/strips.hpp"

namespace sparsegs::grm {
namespace {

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

// Rows come from the last cache, and so are fetched early.
[[gnu::always_inline]] inline void prefetch(const void* rows) {
  __builtin_prefetch(static_cast<const char*>(rows) + 1024);
}

// Vectors from one row of a product to the next.
constexpr Index kStride = 128 / kBytes;

template <class Real>
[[gnu::noinline]] void multiply_tile(const Real* rows, const Vector<Real>* columns, Index steps,
                                     Vector<Real>* out) {
  Vector<Real> sums[6][2] = {};
  for (Index s = 0; s < steps; s += 2, rows += 12, columns += 4) {
    prefetch(rows);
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

// Winograd's inner product trades half of the multiplications for additions, which more units can
// do: (x0 + y1)(x1 + y0) is x0 y0 + x1 y1, plus the own terms x0 x1 and y0 y1.
[[gnu::noinline]] void multiply_tile(const Decimal* rows, const Vector<Decimal>* columns,
                                     Index steps, Pairs* out) {
  const auto repeated = [](const Decimal* pair) {
    return reinterpret_cast<Vector<Decimal>>(load<std::uint32_t>(pair) + Pairs{});
  };
  Pairs sums[4][2] = {};
  for (const Decimal* end = rows + 8 * steps; rows != end; rows += 16, columns += 4) {
    prefetch(rows);
    Vector<Decimal> y[] = {columns[0], columns[1], columns[2], columns[3]};
#pragma GCC unroll 6
    for (Index r = 0; r < 4; ++r) {
      const auto x0 = repeated(rows + 2 * r);
      const auto x1 = repeated(rows + 8 + 2 * r);
      for (Index v = 0; v < 2; ++v) {
        sums[r][v] = add_pair_products(sums[r][v], x0 + y[2 + v], x1 + y[v]);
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
  static_assert(Columns::kHalf * sizeof(Word<Lane>) == kStride * kBytes);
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
