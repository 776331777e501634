#include <cstring>
#include <numeric>

#include "files/packing.hpp"
#include "grm/tiles.hpp"

// The integer product uses Y, in which a missing call has the raw score 0. The true scores are
// Z = Y + S, where the sparse S holds the expected score at each missing call. So
// Z Z' = Y Y' + S H' + H S', with H = Y + S / 2.
namespace sparsegs::grm {
namespace {

// A panel's decoded columns fill half of a small second-level cache.
constexpr Index kPanelMarkers = 1024;
constexpr Index kChunk = 32 * kPanelMarkers;
// Enough rows to repay the decoding of a panel.
constexpr Index kBlock = 2048;

// Each row's missing calls among the markers of one panel.
class MissingCalls {
 public:
  MissingCalls() = default;

  MissingCalls(const Strip& codes, Index rows) : starts_(rows + 2) {
    std::vector<std::array<std::uint16_t, 2>> calls;
    for (Index k = 0; k < codes.markers; ++k) {
      for (Index b = 0; b < codes.width; b += 8) {
        for (auto bits = missing_bits(codes, k, b); bits != 0; bits &= bits - 1) {
          const Index row = 4 * b + __builtin_ctzll(bits) / 2;
          if (row >= rows) break;
          calls.push_back({static_cast<std::uint16_t>(row), static_cast<std::uint16_t>(k)});
          ++starts_[row + 2];
        }
      }
    }
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    markers_.resize(calls.size());
    for (const auto& [row, marker] : calls) markers_[starts_[row + 1]++] = marker;
  }

  [[nodiscard]] bool empty() const { return markers_.empty(); }
  [[nodiscard]] Lists lists() const {
    return {starts_.data(), markers_.data(), static_cast<Index>(starts_.size()) - 2};
  }

 private:
  static std::uint64_t missing_bits(const Strip& codes, Index marker, Index byte) {
    const std::uint8_t* source = codes.bytes + marker * codes.stride + byte;
    std::uint64_t word = 0;
    if (byte + 8 <= codes.width) {
      std::memcpy(&word, source, sizeof word);
    } else {
      std::memcpy(&word, source, codes.width - byte);
    }
    return word & ~(word >> 1) & 0x5555555555555555;
  }

  std::vector<std::int32_t> starts_;
  std::vector<std::uint16_t> markers_;
};

}  // namespace

template <class Real>
void add_missing(const Product<Real>& product) {
  constexpr Index kWidth = kWideRow / sizeof(Real);
  const Scores& scores = *product.scores;

  for_each_range(product.rows.markers, kChunk, kPanelMarkers, [&](Range markers) {
    const auto values = code_values<Real>(markers, [&](Index k, int code) {
      const double raw = code == packing::kMissingCode ? scores.expected(k) / 2
                                                       : scores.raw(product.columns.coding[code]);
      return scores.weight(k) * scores.expected(k) * (raw - scores.center(k));
    });
    const auto panel = [&](Index i) {
      const Index begin = markers.begin + i * kPanelMarkers;
      return Range{begin, std::min(markers.end, begin + kPanelMarkers)};
    };
    const Index panels = divide_up(markers.size(), kPanelMarkers);
    product.for_each_block(kBlock, [&](Range block) {
      std::vector<MissingCalls> calls(panels);
      product.workers->run(
          panels, static_cast<double>(block.size() * markers.size()), [&](Index i) {
            calls[i] = MissingCalls(strip(product.rows, block, panel(i)), block.size());
          });
      product.for_each_tile(block, kWidth, 1, markers.size(), [&](Range rows, Range columns) {
        Buffer<Real> decoded(kPanelMarkers * kWidth);
        Buffer<Real> sums(rows.size() * kWidth);
        for (Index i = 0; i < panels; ++i) {
          if (calls[i].empty()) continue;
          product.real_kernels().sparse(strip(product.columns, columns, panel(i)),
                                        &values[4 * i * kPanelMarkers], calls[i].lists(),
                                        decoded.data(), sums.data());
        }
        product.add(rows, columns, markers, sums.data(), kWidth);
      });
    });
  });
}

template void add_missing(const Product<float>&);
template void add_missing(const Product<double>&);

}  // namespace sparsegs::grm
