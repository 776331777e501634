#pragma once

#include <cstdint>
#include <vector>

#include "kernels/products.hpp"

namespace sparsegs {

constexpr Index padded(Index samples) {
  return (samples + kSampleMultiple - 1) / kSampleMultiple * kSampleMultiple;
}

constexpr Index block_count(Index samples) { return (samples + kSampleBlock - 1) / kSampleBlock; }

template <class Container>
Index length(const Container& container) {
  return static_cast<Index>(container.size());
}

/// Float vectors over the samples: zeroed, padded and aligned for the kernels.
class Vectors {
 public:
  Vectors() = default;
  Vectors(Index count, Index samples) {
    // One extra cache line keeps the vectors out of each other's cache sets.
    const Index stride = padded(samples) + kLine;
    storage_.resize(count * stride + kLine);
    const auto address = reinterpret_cast<std::uintptr_t>(storage_.data());
    float* first = storage_.data() + (kLine - address / sizeof(float) % kLine);
    for (Index c = 0; c < count; ++c) {
      pointers_.push_back(first + c * stride);
      columns_.push_back({pointers_.back(), {}, 0, 0});
    }
  }
  Vectors(const Vectors&) = delete;
  Vectors& operator=(const Vectors&) = delete;
  Vectors(Vectors&&) = default;
  Vectors& operator=(Vectors&&) = default;
  ~Vectors() = default;

  [[nodiscard]] Index count() const { return length(pointers_); }
  float* operator[](Index c) const { return pointers_[c]; }
  [[nodiscard]] const std::vector<float*>& pointers() const { return pointers_; }
  [[nodiscard]] Columns columns() const { return {columns_.data(), nullptr, count()}; }

 private:
  static constexpr Index kLine = 16;

  std::vector<float> storage_;
  std::vector<float*> pointers_;
  std::vector<Column> columns_;
};

}  // namespace sparsegs
