#pragma once

#include <cstdint>
#include <cstring>

#ifdef __AVX2__
#include <immintrin.h>
#elif defined(__SSE2__)
#include <emmintrin.h>
#endif

// The few vector operations that differ between instruction sets. The unnamed namespace keeps each
// variant's copy apart.
namespace sparsegs {
namespace {  // NOLINT(misc-anonymous-namespace-in-header)

#if defined(__AVX512F__)
constexpr int kLanes = 16;
#elif defined(__AVX2__)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif

using Floats = float __attribute__((vector_size(4 * kLanes)));
using Doubles = double __attribute__((vector_size(4 * kLanes)));
using Integers = std::int32_t __attribute__((vector_size(4 * kLanes)));

template <class T>
inline T load(const void* source) {
  T value;
  std::memcpy(&value, source, sizeof value);
  return value;
}

template <class T>
inline void store(void* target, T value) {
  std::memcpy(target, &value, sizeof value);
}

// Loads once. Left alone, compilers repeat the load in each multiply-add that uses it, and the
// load units become the limit.
inline Floats in_register(const float* source) {
  auto value = load<Floats>(source);
#ifdef __AVX2__
  asm("" : "+v"(value));
#endif
  return value;
}

inline Floats splat(float value) { return value - Floats{}; }

// load_table repeats a four-entry table across a vector. decode looks up the `part`th run of
// kLanes 2-bit codes from `bytes`; the permutation reads only the low two bits of each lane.
#if defined(__AVX512F__)

inline Floats load_table(const float* table) {
  return _mm512_maskz_broadcast_f32x4(0xFFFF, _mm_loadu_ps(table));
}

inline Floats decode(Floats table, const std::uint8_t* bytes, int part) {
  constexpr Integers kShifts = {0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30};
  const Integers codes = (load<std::int32_t>(bytes + 4L * part) + Integers{}) >> kShifts;
  return _mm512_maskz_permutevar_ps(0xFFFF, table, reinterpret_cast<__m512i>(codes));
}

inline float sum(Floats value) {
  const __m256 half =
      _mm512_maskz_extractf32x8_ps(0xFF, value, 0) + _mm512_maskz_extractf32x8_ps(0xFF, value, 1);
  const __m128 quarter = _mm256_castps256_ps128(half) + _mm256_extractf128_ps(half, 1);
  const __m128 pair = quarter + _mm_movehl_ps(quarter, quarter);
  return pair[0] + pair[1];
}

#elif defined(__AVX2__)

inline Floats load_table(const float* table) {
  return _mm256_broadcast_ps(reinterpret_cast<const __m128*>(table));
}

inline Floats decode(Floats table, const std::uint8_t* bytes, int part) {
  constexpr Integers kShifts = {0, 2, 4, 6, 8, 10, 12, 14};
  const Integers word = load<std::int32_t>(bytes + 4L * (part / 2)) + Integers{};
  const Integers codes = word >> (kShifts + 16 * (part % 2));
  return _mm256_permutevar_ps(table, reinterpret_cast<__m256i>(codes));
}

inline float sum(Floats value) {
  const __m128 half = _mm256_castps256_ps128(value) + _mm256_extractf128_ps(value, 1);
  const __m128 pair = half + _mm_movehl_ps(half, half);
  return pair[0] + pair[1];
}

#else

inline Floats load_table(const float* table) { return load<Floats>(table); }

inline Floats decode(Floats table, const std::uint8_t* bytes, int part) {
  constexpr Integers kLowBits = {1, 4, 16, 64};
  const Integers byte = bytes[part] + Integers{};
  const Integers low = (byte & kLowBits) == 0;
  const Integers high = (byte & (2 * kLowBits)) == 0;
  return high ? (low ? splat(table[0]) : splat(table[1]))
              : (low ? splat(table[2]) : splat(table[3]));
}

inline float sum(Floats value) { return (value[0] + value[2]) + (value[1] + value[3]); }

#endif

#ifdef __SSE2__
// Adds the products of each two 16-bit lanes to their 32-bit lane of `total`.
template <class Sums, class Pairs>
inline Sums add_pair_products(Sums total, Pairs left, Pairs right) {
#if defined(__AVX512F__)
  return reinterpret_cast<Sums>(
      _mm512_dpwssd_epi32(load<__m512i>(&total), load<__m512i>(&left), load<__m512i>(&right)));
#elif defined(__AVX2__)
  return total +
         reinterpret_cast<Sums>(_mm256_madd_epi16(load<__m256i>(&left), load<__m256i>(&right)));
#else
  return total +
         reinterpret_cast<Sums>(_mm_madd_epi16(load<__m128i>(&left), load<__m128i>(&right)));
#endif
}
#endif

inline float sum(Integers value) { return sum(__builtin_convertvector(value, Floats)); }

}  // namespace
}  // namespace sparsegs
