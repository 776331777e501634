#pragma once

#include <array>
#include <vector>

#include "sparsegs/inputs.hpp"

namespace sparsegs {

/// Memory that is aligned for the kernels, and starts as zeros if `kZeroed`.
template <class T, bool kZeroed = true>
class Buffer {
 public:
  explicit Buffer(Index count) : lines_((count * Index{sizeof(T)} + kLine - 1) / kLine) {}
  [[nodiscard]] T* data() { return reinterpret_cast<T*>(lines_.data()); }

 private:
  static constexpr Index kLine = 64;

  struct alignas(kLine) Line {
    Line() {
      if constexpr (kZeroed) bytes.fill(0);
    }
    std::array<unsigned char, kLine> bytes;
  };
  std::vector<Line> lines_;
};

}  // namespace sparsegs
