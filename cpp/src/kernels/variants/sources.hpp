#pragma once

#include "kernels/products.hpp"
#include "kernels/variants/lanes.hpp"

// A source is a column as the kernels read it: vector `part` of the run that starts at `sample`,
// a multiple of kLanes. A kernel can walk down kStreams columns
// side by side without waiting for memory.
namespace sparsegs {
namespace {  // NOLINT(misc-anonymous-namespace-in-header): one copy for each variant

class DenseSource {
 public:
  static constexpr Index kStreams = 16;

  DenseSource() = default;
  explicit DenseSource(const Column& column) : values_(static_cast<const float*>(column.data)) {}
  Floats read(Index sample, int part) const {
    return load<Floats>(values_ + sample + Index{kLanes} * part);
  }
  Floats read_times(float weight, Index sample, int part) const {
    return weight * read(sample, part);
  }
  void prefetch(Index /*sample*/) const {}

 private:
  const float* values_ = nullptr;
};

class PackedSource {
 public:
  static constexpr Index kStreams = 64;

  PackedSource() = default;
  explicit PackedSource(const Column& column)
      : bytes_(static_cast<const std::uint8_t*>(column.data)), table_(load_table(column.table)) {}
  Floats read(Index sample, int part) const { return decode(table_, at(sample), part); }
  Floats read_times(float weight, Index sample, int part) const {
    return decode(weight * table_, at(sample), part);
  }
  void prefetch(Index sample) const { __builtin_prefetch(at(sample)); }

 private:
  const std::uint8_t* at(Index sample) const { return bytes_ + (sample >> 2); }

  const std::uint8_t* bytes_ = nullptr;
  Floats table_ = {};
};

}  // namespace
}  // namespace sparsegs
