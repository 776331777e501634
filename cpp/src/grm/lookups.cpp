#include "files/packing.hpp"
#include "grm/tiles.hpp"
#include "kernels/dispatch.hpp"

namespace sparsegs::grm {
namespace {

// Sums of this many integer products fit in 16 bits, and a block's indices in the last cache.
constexpr Index kIntegerChunk = 16000;
// Short enough that single-precision sums lose no more than a few units in the last place.
constexpr Index kRealChunk = 3600;
// Enough rows to repay the building of a strip's tables, while their sums stay in cache.
constexpr Index kIntegerBlock = 1280;
constexpr Index kRealBlock = 4096;

using Digits = std::array<int, 4>;

// Each code's raw score plus 1, taking that of a missing call as 0.
Digits integer_digits(const Inputs& packed, const Scores& scores) {
  Digits by_code = {1, 1, 1, 1};
  for (int code = 0; code < 4; ++code) {
    if (code != packing::kMissingCode)
      by_code[code] += static_cast<int>(scores.raw(packed.coding[code]));
  }
  return by_code;
}

// The table indices of a block of rows at a chunk of markers.
template <class Pass>
class RowIndices {
 public:
  RowIndices(const Inputs& packed, Range block, Range markers, Encode encode, const Digits& digits,
             const Workers& workers)
      : block_(block),
        pass_stride_(kLine * divide_up(block.size(), kLine) * Pass::kWords),
        words_(divide_up(markers.size(), Pass::kMarkers) * pass_stride_) {
    const auto work = static_cast<double>(block.size() * markers.size());
    workers.run_ranges(markers.size(), 4 * Pass::kMarkers, 4 * work, [&](Index begin, Index end) {
      for (Index k = begin; k < end; k += Pass::kMarkers) {
        encode(strip(packed, block, {markers.begin + k, markers.end}), digits.data(),
               words_.data() + k / Pass::kMarkers * pass_stride_);
      }
    });
  }

  /// The indices of the block's last rows.
  [[nodiscard]] Indices of(Range rows) {
    return {words_.data() + (rows.begin - block_.begin) * Pass::kWords, pass_stride_, rows.size()};
  }

 private:
  Range block_;
  Index pass_stride_;
  Scratch<std::uint64_t> words_;
};

// With centres c, (x - c)'(y - c) = x'y - offset(x) - offset(y), where offset(x) = c'(x - c / 2).
Buffer<double> centering_offsets(const Inputs& packed, Range markers, const Scores& scores,
                                 const Workers& workers) {
  const Digits digits = integer_digits(packed, scores);
  const auto values = code_values<double>(markers, [&](Index k, int code) {
    return scores.center(k) * (digits[code] - 1 - scores.center(k) / 2);
  });
  return sum_over_markers(packed, markers, values, workers);
}

template <class Pass, class Real>
void add_lookups(const Product<Real>& product, Encode encode,
                 typename RealKernels<Real>::Lookup lookup) {
  constexpr Index kWidth = kLine / sizeof(Real);
  // The missing call is the last digit, which only tables of radix 4 have.
  constexpr Digits kCodes = {0, 2, 3, packing::kMissingCode};
  constexpr Digits kDigits = {0, Pass::kRadix - 1, 1, 2};
  const Scores& scores = *product.scores;

  for_each_range(product.rows.markers, kRealChunk, Pass::kMarkers, [&](Range markers) {
    const auto row_values = code_values<Real>(markers, [&](Index k, int digit) {
      return scores.weight(k) * scores(product.rows.coding[kCodes[digit]], k);
    });
    const auto column_values = code_values<Real>(
        markers, [&](Index k, int code) { return scores(product.columns.coding[code], k); });
    product.for_each_block(kRealBlock, [&](Range block) {
      RowIndices<Pass> indices(product.rows, block, markers, encode, kDigits, *product.workers);
      product.for_each_tile(block, kWidth, 1, markers.size(), [&](Range rows, Range columns) {
        Buffer<Real> sums(rows.size() * kWidth);
        lookup(strip(product.columns, columns, markers), column_values.data(), indices.of(rows),
               row_values.data(), sums.data());
        product.add(rows, columns, markers, sums.data(), kWidth);
      });
    });
  });
}

}  // namespace

Buffer<double> sum_over_markers(const Inputs& packed, Range markers,
                                const std::vector<double>& values, const Workers& workers) {
  constexpr Index kSamplesPerTask = 256;
  const auto total = kernels<Kernels>().total;
  Buffer<double> sums(divide_up(packed.samples, kSamplesPerTask) * kSamplesPerTask);
  const auto work = static_cast<double>(packed.samples * markers.size());
  workers.run_ranges(packed.samples, kSamplesPerTask, 4 * work, [&](Index begin, Index end) {
    total(strip(packed, {begin, end}, markers), values.data(), sums.data() + begin);
  });
  return sums;
}

bool has_integer_scores(const Inputs& inputs, const Scores& scores) {
  if (inputs.storage != Storage::kPacked) return false;
  for (int code = 0; code < 4; ++code) {
    const double raw = scores.raw(inputs.coding[code]);
    const bool fits =
        code == packing::kMissingCode ? std::isnan(raw) : raw == 0 || std::abs(raw) == 1;
    if (!fits) return false;
  }
  return true;
}

template <class Real>
void add_integer(const Product<Real>& product) {
  constexpr Index kWidth = kIntegerWidth;
  constexpr Index kPartRows = 32;
  const Scores& scores = *product.scores;
  const Workers& workers = *product.workers;
  const Digits row_digits = integer_digits(product.rows, scores);
  const Digits column_digits = integer_digits(product.columns, scores);

  for_each_range(product.rows.markers, kIntegerChunk, IntegerPass::kMarkers, [&](Range markers) {
    Buffer<double> of_rows = centering_offsets(product.rows, markers, scores, workers);
    Buffer<double> of_columns =
        product.lower ? of_rows : centering_offsets(product.columns, markers, scores, workers);
    product.for_each_block(kIntegerBlock, [&](Range block) {
      RowIndices<IntegerPass> indices(product.rows, block, markers, product.kernels->encode_integer,
                                      row_digits, workers);
      product.for_each_tile(block, kWidth, 1, markers.size(), [&](Range rows, Range columns) {
        Scratch<std::uint8_t> partial(rows.size() * kWidth);
        Buffer<std::uint16_t> counts(rows.size() * kWidth);
        product.kernels->integer(strip(product.columns, columns, markers), column_digits.data(),
                                 indices.of(rows), partial.data(), counts.data());
        Scratch<Real> sums(kPartRows * kWidth);
        for (Index i = rows.begin; i < rows.end; i += kPartRows) {
          const Range part = {i, std::min(rows.end, i + kPartRows)};
          product.real_kernels().center(
              counts.data() + (i - rows.begin) * kWidth, part.size(), markers.size(),
              {of_rows.data() + i, of_columns.data() + columns.begin, scores.weight(0)},
              sums.data());
          product.add(part, columns, markers, sums.data(), kWidth);
        }
      });
    });
  });
}

template <class Real>
void add_packed(const Product<Real>& product, bool complete_rows) {
  if (complete_rows && std::isnan(product.rows.coding[packing::kMissingCode])) {
    add_lookups<CompletePass>(product, product.kernels->encode_complete,
                              product.real_kernels().complete);
  } else {
    add_lookups<IncompletePass>(product, product.kernels->encode_incomplete,
                                product.real_kernels().incomplete);
  }
}

template void add_integer(const Product<float>&);
template void add_integer(const Product<double>&);
template void add_packed(const Product<float>&, bool);
template void add_packed(const Product<double>&, bool);

}  // namespace sparsegs::grm
