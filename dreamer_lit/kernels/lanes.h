// SIMD vectors and threads, in what GCC and Clang accept on any processor.
#pragma once
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <memory>
#include <vector>
#ifdef _OPENMP
#include <omp.h>
#endif
#ifdef __AVX__
#include <immintrin.h>
#endif

#if defined(__AVX512F__)
constexpr int LANES = 16;
#elif defined(__AVX__)
constexpr int LANES = 8;
#else
constexpr int LANES = 4;
#endif

template <int N>
struct Floats {
  typedef float type __attribute__((vector_size(4 * N)));
};
using Vec = Floats<LANES>::type;
typedef int32_t Ints __attribute__((vector_size(4 * LANES)));

inline Vec all(float value) { return value - Vec{}; }

// A row's last vector may be short. `left` is how many values the row still has.
inline Vec load(const float* from, long left, float fill = 0) {
  Vec value = all(fill);
  if (left >= LANES) return std::memcpy(&value, from, sizeof value), value;
#ifdef __AVX512F__
  return _mm512_mask_loadu_ps(value, (1 << left) - 1, from);
#elif defined(__AVX__)
  const Ints used = Ints{0, 1, 2, 3, 4, 5, 6, 7} < int32_t(left);
  return used ? (Vec)_mm256_maskload_ps(from, (__m256i)used) : value;
#else
  return Vec{from[0], left > 1 ? from[1] : fill, left > 2 ? from[2] : fill, fill};
#endif
}

inline void store(float* to, long left, Vec value) {
  if (left >= LANES) return void(std::memcpy(to, &value, sizeof value));
#ifdef __AVX512F__
  _mm512_mask_storeu_ps(to, (1 << left) - 1, value);
#else
  for (long lane = 0; lane < left; lane++) to[lane] = value[lane];
#endif
}

inline void add(float* to, long left, Vec value) { store(to, left, load(to, left) + value); }

// Calls body(place, left) for each vector of a row. The whole ones compile without a check.
template <class Body>
[[gnu::always_inline]] inline void along(long width, Body body) {
  long i = 0;
  for (; i + LANES <= width; i += LANES) body(i, LANES);
  if (i < width) body(i, width - i);
}

inline void add_row(long width, const float* from, float* to) {
  along(width, [=](long i, long left) { add(to + i, left, load(from + i, left)); });
}

// Calls body(first, size as a constant) for tiles of at most N that cover `count` items.
template <int N, class Body>
void each_tile(long count, Body body, long first = 0) {
  for (; first + N <= count; first += N) body(first, std::integral_constant<int, N>());
  if constexpr (N > 1) each_tile<(N == 4 ? 3 : N / 2)>(count, body, first);
}

// Bit i is set if lane i is not zero.
inline unsigned nonzero(Vec value) {
#if defined(__AVX512F__)
  return _mm512_cmp_ps_mask(value, Vec{}, _CMP_NEQ_UQ);
#elif defined(__AVX__)
  return _mm256_movemask_ps((Vec)(value != 0));
#else
  return (value[0] != 0) | (value[1] != 0) << 1 | (value[2] != 0) << 2 | (value[3] != 0) << 3;
#endif
}

template <int N, class Join>
inline float fold(typename Floats<N>::type value, Join join) {
  if constexpr (N == 4) {
    return join(join(value[0], value[2]), join(value[1], value[3]));
  } else {
    typename Floats<N / 2>::type halves[2];
    std::memcpy(halves, &value, sizeof value);
    return fold<N / 2>(join(halves[0], halves[1]), join);
  }
}

constexpr auto larger = [](auto a, auto b) { return a > b ? a : b; };
inline float largest(Vec value) { return fold<LANES>(value, larger); }
inline float total(Vec value) {
  return fold<LANES>(value, [](auto a, auto b) { return a + b; });
}

// 2^n e^r with |r| <= ln(2) / 2, to a relative error under 1e-6. NaN stays NaN.
inline Vec exp(Vec x) {
  const Vec limit = all(80);
  x = -limit > x ? -limit : x;
  x = limit < x ? limit : x;
  constexpr float ROUNDER = 12582912 + 127;  // leaves n + 127, a float's exponent, in the low bits
  Vec shifted = x * 1.44269504f + ROUNDER, n = shifted - ROUNDER;
  Vec r = x - n * 0.693359375f + n * 2.12194440e-4f;
  Vec series = all(1.f / 720);
  for (float term : {1.f / 120, 1.f / 24, 1.f / 6, 0.5f, 1.f, 1.f}) series = series * r + term;
  return series * (Vec)((Ints)shifted << 23);
}

inline Vec sigmoid(Vec x) { return 1 / (1 + exp(-x)); }
inline Vec tanh(Vec x) { return 2 * sigmoid(2 * x) - 1; }
inline Vec silu(Vec x) { return x * sigmoid(x); }
inline Vec silu_slope(Vec x) {
  Vec gate = sigmoid(x);
  return gate * (1 + x * (1 - gate));
}

// Splits `count` items of `cost` floats each among torch's threads, as body(begin, end, sums).
// Each thread has its own `size` sums. They are added in order, so that results repeat exactly.
template <class Body>
void share(long count, long cost, float* sums, long size, Body body) {
  std::fill_n(sums, size, 0.f);
#ifdef _OPENMP
  constexpr long WORTH_A_THREAD = 16384;
  if (long most = omp_get_max_threads(); most > 1 && count * cost >= WORTH_A_THREAD) {
    std::vector<float> others((most - 1) * size);
#pragma omp parallel for schedule(static)
    for (long t = 0; t < most; t++)
      body(count * t / most, count * (t + 1) / most, t ? others.data() + (t - 1) * size : sums);
    for (long t = 1; t < most; t++)
      for (long i = 0; i < size; i++) sums[i] += others[(t - 1) * size + i];
    return;
  }
#endif
  body(0, count, sums);
}
