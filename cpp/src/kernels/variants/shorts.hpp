#pragma once

#include <immintrin.h>

#include <cstdint>

#include "kernels/products.hpp"
#include "kernels/variants/lanes.hpp"

// Runs of 64 samples as 16-bit integers, in the order in which 2-bit codes are quickest to unpack.
// The codes of a run are eight words of eight places. Each 128 bits of a Run hold one place of all
// eight words: the places 0, 4, 2, 6, 1, 5, 3, 7.
namespace sparsegs {
namespace {  // NOLINT(misc-anonymous-namespace-in-header): one copy for each variant

constexpr Index kRun = kSampleMultiple;
constexpr int kRunParts = kRun / 2 / kLanes;

using Shorts = std::int16_t __attribute__((vector_size(4 * kLanes)));

struct Run {
  Shorts parts[kRunParts];
};

#ifdef __AVX512F__
using Native = __m512i;
inline Native repeat(__m128i bytes) { return _mm512_maskz_broadcast_i32x4(0xFFFF, bytes); }
inline Native look_up(Native table, Native indices) { return _mm512_shuffle_epi8(table, indices); }
inline Native fraction(Native left, Native right) { return _mm512_mulhrs_epi16(left, right); }
constexpr Integers kByteShifts = {0, 0, 0, 0, 8, 8, 8, 8, 0, 0, 0, 0, 8, 8, 8, 8};
constexpr Integers kNibbleShifts = {0, 0, 0, 0, 0, 0, 0, 0, 4, 4, 4, 4, 4, 4, 4, 4};
#else
using Native = __m256i;
inline Native repeat(__m128i bytes) { return _mm256_broadcastsi128_si256(bytes); }
inline Native look_up(Native table, Native indices) { return _mm256_shuffle_epi8(table, indices); }
inline Native fraction(Native left, Native right) { return _mm256_mulhrs_epi16(left, right); }
constexpr Integers kByteShifts = {0, 0, 0, 0, 8, 8, 8, 8};
constexpr Integers kNibbleShifts = {};
#endif

template <class Vector>
inline Native native(Vector value) {
  return reinterpret_cast<Native>(value);
}

// The empty statements keep GCC from regrouping the sums, which would spill registers.
inline Integers add_product(Integers total, Shorts left, Shorts right) {
  total = add_pair_products(total, left, right);
  asm("" : "+v"(total));
  return total;
}

// total + left * right / 2^15, rounded.
inline Shorts add_fraction(Shorts total, Shorts left, Shorts right) {
  total += reinterpret_cast<Shorts>(fraction(native(left), native(right)));
  asm("" : "+v"(total));
  return total;
}

// Turns codes into a column's steps or, if kCentred, into 256 (steps - 127.5). A nibble of two
// codes is looked up once for each. The other byte of its word is 0, and looks up the first code's
// 0 steps.
template <bool kCentred>
class Decoder {
 public:
  explicit Decoder(std::uint32_t steps)
      : even_(
            native(static_cast<std::int32_t>(kCentred ? steps ^ 0x80808080 : steps) + Integers{})),
        odd_(look_up(even_, repeat(_mm_setr_epi32(0, 0x01010101, 0x02020202, 0x03030303)))) {}

  Run operator()(const std::uint8_t* codes) const {
    const auto words = reinterpret_cast<Integers>(repeat(load<__m128i>(codes)));
    Run run;
    for (int g = 0; g < kRunParts / 2; ++g) {
      const Integers shifts = kNibbleShifts + 4 * g;
      const Native nibbles = native(kCentred ? (words << (8 - kByteShifts) >> shifts) & 0x0F000F00
                                             : (words >> (kByteShifts + shifts)) & 0x000F000F);
      run.parts[g] = reinterpret_cast<Shorts>(look_up(even_, nibbles));
      run.parts[kRunParts / 2 + g] = reinterpret_cast<Shorts>(look_up(odd_, nibbles));
    }
    return run;
  }

 private:
  Native even_;
  Native odd_;
};

// Values beyond the range of 16 bits stop at its ends.
#ifdef __AVX512F__
inline Run round_run(const float* values, float scale) {
  const auto words = [&](Index first) {
    const auto two = [&](Index w) {
      return _mm512_maskz_cvtps_epi32(0xFFFF, load<Floats>(values + 8 * w) * scale);
    };
    return _mm512_packs_epi32(two(first), two(first + 2));
  };
  // Where the packing leaves the places 0, 4, 2 and 6 of each word. The others follow them.
  constexpr Shorts kEven = {0, 16, 4, 20, 32, 48, 36, 52, 8,  24, 12, 28, 40, 56, 44, 60,
                            2, 18, 6, 22, 34, 50, 38, 54, 10, 26, 14, 30, 42, 58, 46, 62};
  const Native early = words(0);
  const Native late = words(4);
  return {{reinterpret_cast<Shorts>(_mm512_permutex2var_epi16(early, native(kEven), late)),
           reinterpret_cast<Shorts>(_mm512_permutex2var_epi16(early, native(kEven + 1), late))}};
}
#else
inline Run round_run(const float* values, float scale) {
  const auto word = [&](Index w) {
    return _mm256_cvtps_epi32(_mm256_loadu_ps(values + 8 * w) * scale);
  };
  __m256i places[2][2];  // of four words: the places 0, 1, 4 and 5, and then the others
  for (Index half = 0; half < 2; ++half) {
    const __m256i first = _mm256_packs_epi32(word(4 * half), word(4 * half + 1));
    const __m256i second = _mm256_packs_epi32(word(4 * half + 2), word(4 * half + 3));
    const __m256i even = _mm256_unpacklo_epi16(first, second);
    const __m256i odd = _mm256_unpackhi_epi16(first, second);
    places[half][0] = _mm256_unpacklo_epi16(even, odd);
    places[half][1] = _mm256_unpackhi_epi16(even, odd);
  }
  const __m256i rows[] = {_mm256_unpacklo_epi64(places[0][0], places[1][0]),
                          _mm256_unpacklo_epi64(places[0][1], places[1][1]),
                          _mm256_unpackhi_epi64(places[0][0], places[1][0]),
                          _mm256_unpackhi_epi64(places[0][1], places[1][1])};
  return load<Run>(rows);
}
#endif

// output += offset + unit * run, back in the samples' order.
inline void add_run(const Run& run, float unit, float offset, float* output) {
  __m256i rows[4];
  std::memcpy(rows, &run, sizeof run);
  const auto add_word = [&](__m256i shifted) {
    const __m256 values = _mm256_cvtepi32_ps(shifted) * (unit / 65536) + offset;
    _mm256_storeu_ps(output, _mm256_loadu_ps(output) + values);
    output += 8;
  };
  const auto add_pair = [&](__m256i words) {
    add_word(_mm256_unpacklo_epi16(__m256i{}, words));
    add_word(_mm256_unpackhi_epi16(__m256i{}, words));
  };
  const auto add_four = [&](__m256i early, __m256i late) {
    add_pair(_mm256_unpacklo_epi32(early, late));
    add_pair(_mm256_unpackhi_epi32(early, late));
  };
  add_four(_mm256_unpacklo_epi16(rows[0], rows[2]), _mm256_unpacklo_epi16(rows[1], rows[3]));
  add_four(_mm256_unpackhi_epi16(rows[0], rows[2]), _mm256_unpackhi_epi16(rows[1], rows[3]));
}

}  // namespace
}  // namespace sparsegs
