#pragma once

#include <cassert>
#include <limits>
#include <type_traits>
#include <utility>

#include "kernels/kernels.hpp"

// Part of variant.cpp. Everything has internal linkage, which keeps the variants apart.

namespace grantfree::kernels {
namespace {

#if defined(__AVX512F__)
constexpr int vector_bytes = 64, registers = 32;
#elif defined(__AVX2__)
constexpr int vector_bytes = 32, registers = 16;
#elif defined(__aarch64__)
constexpr int vector_bytes = 16, registers = 32;
#else
constexpr int vector_bytes = 16, registers = 16;
#endif

template <class Scalar>
struct VectorOf {
  using Type __attribute__((vector_size(vector_bytes))) = Scalar;
};
template <class Scalar>
using Vec = typename VectorOf<Scalar>::Type;
template <class Real>
constexpr Size lanes = vector_bytes / sizeof(Real);

#define GRANTFREE_INLINE inline __attribute__((always_inline))

template <class Real>
GRANTFREE_INLINE Vec<Real> load(const Real* from) {
  Vec<Real> value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

template <class Real>
GRANTFREE_INLINE void store(Real* to, Vec<Real> value) {
  __builtin_memcpy(to, &value, sizeof value);
}

template <class Real>
GRANTFREE_INLINE Real* row(const Rows<Real>& rows, Size i) {
  return rows.data + rows.stride * (rows.index ? rows.index[i] : i);
}

template <class Real>
GRANTFREE_INLINE bool has_shape(const Rows<Real>& rows, Size height, Size width) {
  return rows.height == height && rows.width == width;
}

GRANTFREE_INLINE Size least(Size a, Size b) { return a < b ? a : b; }

/// The vectors that cover `width` complex numbers.
template <class Real>
GRANTFREE_INLINE Size vectors_in(Size width) {
  return (2 * width + lanes<Real> - 1) / lanes<Real>;
}

/// Calls body(0), ..., body(Count - 1), unrolled so that arrays of vectors stay in registers.
template <int Count, class Body>
GRANTFREE_INLINE void unroll(Body body) {
  [&]<int... I>(std::integer_sequence<int, I...>)
      __attribute__((always_inline)) { (body(I), ...); }(std::make_integer_sequence<int, Count>{});
}

/// Lane i of the result is lane Source(i, lanes) of `a` followed by `b`.
template <auto Source, class V>
GRANTFREE_INLINE V shuffle(V a, V b) {
  return [&]<int... I>(std::integer_sequence<int, I...>) __attribute__((always_inline)) {
#ifdef __clang__
    return __builtin_shufflevector(a, b, Source(I, sizeof...(I))...);
#else
    return __builtin_shuffle(a, b, decltype(a < b){Source(I, sizeof...(I))...});
#endif
  }(std::make_integer_sequence<int, sizeof(V) / sizeof(a[0])>{});
}

template <int Bit>
constexpr int exchanged(int lane, int) {
  return lane ^ Bit;
}
template <int Bit>
constexpr int blended(int lane, int width) {
  return lane & Bit ? width + lane : lane;
}
template <int Half>
constexpr int interleaved(int lane, int width) {
  return lane % 2 * width + (Half * width + lane) / 2;
}

/// Exchanges lanes i and i ^ Bit; Bit = 1 swaps real and imaginary parts.
template <int Bit, class V>
GRANTFREE_INLINE V exchange(V v) {
  return shuffle<exchanged<Bit>>(v, v);
}

/// Takes the lanes whose number has Bit from `set`, and the others from `clear`.
template <int Bit, class V>
GRANTFREE_INLINE V blend(V clear, V set) {
  return shuffle<blended<Bit>>(clear, set);
}

/// The complex numbers that the lower or the upper Half of these parts make.
template <int Half, class V>
GRANTFREE_INLINE V interleave(V real, V imaginary) {
  return shuffle<interleaved<Half>>(real, imaginary);
}

template <int Bit = 1, class V>
GRANTFREE_INLINE auto total(V v) {
  if constexpr (Bit * sizeof(v[0]) == sizeof v) {
    return v[0];
  } else {
    return total<2 * Bit>(v + exchange<Bit>(v));
  }
}

template <int Bit = 1, class V>
GRANTFREE_INLINE auto largest(V v) {
  if constexpr (Bit * sizeof(v[0]) == sizeof v) {
    return v[0];
  } else {
    const V other = exchange<Bit>(v);
    return largest<2 * Bit>(other > v ? other : v);
  }
}

template <class Real>
struct Elementary {
  using V = Vec<Real>;
  static constexpr bool single = sizeof(Real) == 4;
  using Bits = Vec<std::conditional_t<single, std::int32_t, std::int64_t>>;
  static constexpr int fraction = std::numeric_limits<Real>::digits - 1;
  static constexpr Real ln2 = 0.693147180559945309417;
  /// Adding this leaves a small whole number in the low bits.
  static constexpr Real magic = Real(3) * Real(1LL << (fraction - 1));

  /// For x >= 0. With 1 + x = 2^k m and s = (m - 1) / (m + 1), it is k log 2 + 2 atanh s.
  static GRANTFREE_INLINE V log1p(V x) {
    const Bits k = (Bits(1 + x) - Bits(V{} + Real(0.7071067811865476))) >> fraction;
    const V excess = k == 0 ? x : V(Bits(1 + x) - (k << fraction)) - 1;
    const V s = excess / (2 + excess);
    constexpr int terms = single ? 5 : 11;
    V series{};
    unroll<terms>([&](int i) { series = series * (s * s) + Real(2) / Real(2 * (terms - i) - 1); });
    return (V(k + Bits(V{} + magic)) - magic) * ln2 + s * series;
  }

  /// Exactly 0 or 1 far out. With -x = k log 2 + r, exp(-x) is 2^k times the series of exp(r).
  static GRANTFREE_INLINE V sigmoid(V x) {
    const V reach = V{} + Real(single ? 80 : 700);
    const V y = x > reach ? -reach : x < -reach ? reach : -x;
    const V shifted = y * (1 / ln2) + magic;
    const V r = y - (shifted - magic) * ln2;
    constexpr int terms = single ? 7 : 13;
    V series = V{} + 1;
    unroll<terms>([&](int i) { series = 1 + series * (r * (1 / Real(terms - i))); });
    const V power = V(Bits(series) + (Bits(shifted) - Bits(V{} + magic)) * (1LL << fraction));
    return x < -reach ? V{} : 1 / (1 + power);
  }
};

}  // namespace
}  // namespace grantfree::kernels
