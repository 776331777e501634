#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "sparsegs/inputs.hpp"

/// The typed values of BCF 2.2: section 6.3.3 of the VCF specification.
namespace sparsegs::parsing::bcf {

enum Type : std::uint8_t { kNone = 0, kInt8 = 1, kInt16 = 2, kInt32 = 3, kFloat = 5, kChar = 7 };

template <int kBytes>
std::uint32_t little_endian(const char* at) {
  std::uint32_t word = 0;
  for (int k = 0; k < kBytes; ++k) word |= std::uint32_t{static_cast<std::uint8_t>(at[k])} << 8 * k;
  return word;
}

/// Vectors of `size` values each, one after the other.
struct Vectors {
  int type = kNone;
  Index size = 0;
  const char* data = nullptr;

  [[nodiscard]] bool integers() const { return type >= kInt8 && type <= kInt32; }

  /// Value `k`, counted over all the vectors, of integers.
  [[nodiscard]] std::int32_t integer(Index k) const {
    if (type == kInt8) return static_cast<std::int8_t>(data[k]);
    if (type == kInt16) return static_cast<std::int16_t>(little_endian<2>(data + 2 * k));
    return static_cast<std::int32_t>(little_endian<4>(data + 4 * k));
  }

  /// Value `k` of integers or floats; NaN if it is missing.
  [[nodiscard]] float number(Index k) const {
    if (type != kFloat) return integer(k) == lowest() ? NAN : static_cast<float>(integer(k));
    const std::uint32_t bits = little_endian<4>(data + 4 * k);
    float value = 0;
    std::memcpy(&value, &bits, sizeof value);
    return value;
  }

  /// The number of values in vector `i` of integers or floats, without its padding.
  [[nodiscard]] Index length(Index i) const {
    constexpr std::int32_t kFloatPadding = 0x7F800002;
    const std::int32_t padding = type == kFloat ? kFloatPadding : lowest() + 1;
    Index k = 0;
    while (k < size && integer(i * size + k) != padding) ++k;
    return k;
  }

  /// Vector `i` of characters, as VCF shows it.
  [[nodiscard]] std::string_view text(Index i) const {
    const std::string_view padded(data + i * size, size);
    return size == 0 || padded[0] == '\0' ? "." : padded.substr(0, padded.find('\0'));
  }

 private:
  [[nodiscard]] std::int32_t lowest() const {
    if (type == kInt8) return INT8_MIN;
    return type == kInt16 ? INT16_MIN : INT32_MIN;
  }
};

/// Takes values from the front of some bytes. After a fault it gives only empty ones.
class Cursor {
 public:
  explicit Cursor(std::string_view bytes) : at_(bytes.data()), end_(at_ + bytes.size()) {}

  [[nodiscard]] bool sound() const { return sound_; }
  [[nodiscard]] bool finished() const { return sound_ && at_ == end_; }

  /// A type, and then `count` vectors of it.
  Vectors vectors(Index count) {
    constexpr Index kSizeFollows = 15;
    const int descriptor = byte();
    return take(descriptor & 15, descriptor >> 4 == kSizeFollows ? integer() : descriptor >> 4,
                count);
  }

  /// A single integer that is not negative.
  Index integer() {
    const int descriptor = byte();
    const Vectors value = take(descriptor & 15, descriptor >> 4, 1);
    sound_ = sound_ && value.integers() && value.size == 1 && value.integer(0) >= 0;
    return sound_ ? value.integer(0) : 0;
  }

  std::string_view text() {
    const Vectors value = vectors(1);
    sound_ = sound_ && (value.type == kChar || value.size == 0);
    return value.text(0);
  }

 private:
  int byte() {
    const Vectors value = take(kInt8, 1, 1);
    return sound_ ? static_cast<std::uint8_t>(*value.data) : 0;
  }

  Vectors take(int type, Index size, Index count) {
    Index bytes = type == kInt8 || type == kChar ? 1 : 0;
    if (type == kInt16) bytes = 2;
    if (type == kInt32 || type == kFloat) bytes = 4;
    sound_ =
        sound_ && (bytes > 0 || (type == kNone && size == 0)) && bytes * size * count <= end_ - at_;
    if (!sound_) return {};
    const Vectors values{type, size, at_};
    at_ += bytes * size * count;
    return values;
  }

  const char* at_;
  const char* end_;
  bool sound_ = true;
};

}  // namespace sparsegs::parsing::bcf
