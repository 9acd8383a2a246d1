#pragma once

#ifdef __SSE2__
#include <immintrin.h>
#endif

#include "kernels/products.hpp"

// Part of variant.cpp: products with pilots of 16 bits. A complex number fills one 32-bit lane, and
// one instruction gives the real or the imaginary part of a product. That is half the instructions
// and half the memory of single precision. Pilots of 8 bits halve both again.

namespace grantfree::kernels {
namespace {

using Pairs = Vec<std::int32_t>;
using Floats = Vec<float>;

#ifdef __SSE2__
constexpr bool fast_pairs = true;
#else
constexpr bool fast_pairs = false;
#endif

#ifdef __AVX512VNNI__
constexpr bool fused_pairs = true;
#else
constexpr bool fused_pairs = false;
#endif

/// Adds the products of the low halves and of the high halves.
GRANTFREE_INLINE void add_products(Pairs& sum, Pairs a, Pairs b) {
#if defined(__AVX512VNNI__)
  // GCC copies the sum in and out of the intrinsic, which halves the speed.
  asm("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
#elif defined(__AVX512BW__)
  sum += Pairs(_mm512_madd_epi16(__m512i(a), __m512i(b)));
#elif defined(__AVX2__)
  sum += Pairs(_mm256_madd_epi16(__m256i(a), __m256i(b)));
#elif defined(__SSE2__)
  sum += Pairs(_mm_madd_epi16(__m128i(a), __m128i(b)));
#else
  sum += (a << 16 >> 16) * (b << 16 >> 16) + (a >> 16) * (b >> 16);
#endif
}

/// Adds the four products of the unsigned bytes of a and the signed bytes of b.
GRANTFREE_INLINE void add_byte_products(Pairs& sum, Pairs a, Pairs b) {
#ifdef __AVX512VNNI__
  asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
#else
  for (int shift = 0; shift < 32; shift += 8) {
    sum += (a >> shift & 0xff) * (b << (24 - shift) >> 24);
  }
#endif
}

GRANTFREE_INLINE Pairs load_pairs(const Short* from) { return Pairs(load(from)); }
GRANTFREE_INLINE Pairs broadcast_pair(const Short* from) {
  std::int32_t pair;
  __builtin_memcpy(&pair, from, sizeof pair);
  return Pairs{} + pair;
}
GRANTFREE_INLINE Floats to_floats(Pairs sums) { return __builtin_convertvector(sums, Floats); }
/// The nearest whole numbers, in the low halves.
GRANTFREE_INLINE Pairs rounded(Floats values) { return Pairs(values + Elementary<float>::magic); }
/// Stores the low halves side by side.
GRANTFREE_INLINE void store_halves(Short* to, Pairs pairs) {
  using Halves __attribute__((vector_size(vector_bytes / 2))) = Short;
  const Halves halves = __builtin_convertvector(pairs, Halves);
  __builtin_memcpy(to, &halves, sizeof halves);
}

/// Gives each complex x two lanes, whose products with f are the two parts of conj(f) x.
GRANTFREE_INLINE Vec<Short> crossed(Floats values) {
  const Pairs own = rounded(values), other = exchange<1>(own);
  return Vec<Short>((own & 0xffff) | blend<1>(other, -other) << 16);
}

void round_rows(const Rounding& given) {
  const Rounding job = given;
  const Floats minus_i = blend<1>(Floats{} + 1, Floats{} - 1);
  for (Size i = 0; i < job.from.height; ++i) {
    const float* from = row(job.from, i);
    Short* to = row(job.to, i);
    for (Size k = 0; k < 2 * job.from.width; k += lanes<float>) {
      Floats values = job.scale * load(from + k);
      if (job.form == Rounded::crossed) {
        store(to + 2 * k, crossed(values));
        continue;
      }
      if (job.form == Rounded::turned) values = minus_i * exchange<1>(values);
      store_halves(to + k, rounded(values));
    }
  }
}

float narrow(const Narrowing& given) {
  const Narrowing job = given;
  const Size length = 2 * job.from.width;
  Vec<Short> most{};
  for (Size i = 0; i < job.from.height; ++i) {
    for (Size k = 0; k < length; k += lanes<Short>) {
      const Vec<Short> values = load(row(job.from, i) + k), sizes = values < 0 ? -values : values;
      most = sizes > most ? sizes : most;
    }
  }
  const Floats low = to_floats(Pairs(most) & 0xffff), high = to_floats(Pairs(most) >> 16);
  const float step = (largest(low > high ? low : high) + 1) / 127, scale = 1 / step;
  const auto bytes = [&](Size i, Size k) {
    const Pairs both = load_pairs(row(job.from, i) + k);
    const auto byte = [&](Pairs part) {
      return (rounded(scale * to_floats(part)) + job.bias) & 0xff;
    };
    return byte(both << 16 >> 16) | byte(both >> 16) << 8;
  };
  for (Size i = 0; i < job.to.height; ++i) {
    for (Size k = 0; k < length; k += lanes<Short>) {
      if (job.crossed) {
        const Pairs second = 2 * i + 1 < job.from.height ? bytes(2 * i + 1, k) : Pairs{};
        store(row(job.to, i) + k, Vec<Short>(bytes(2 * i, k) | second << 16));
      } else {
        store_halves(row(job.to, i) + k / 2, bytes(i, k));
      }
    }
  }
  return step;
}

/// Calls tile<height, span>(row, column) so as to cover `rows` x `columns`. A tile has up to `Area`
/// cells, and is up to `Span` wide.
template <int Height, int Span, class Tile>
GRANTFREE_INLINE void cover_rows(Size first, Size rows, Size column, Tile tile) {
  for (; first + Height <= rows; first += Height) {
    tile.template operator()<Height, Span>(first, column);
  }
  if constexpr (Height > 1) {
    if (first < rows) cover_rows<Height - 1, Span>(first, rows, column, tile);
  }
}
template <int Area, int Span, class Tile>
GRANTFREE_INLINE void cover(Size rows, Size column, Size columns, Tile tile) {
  // More rows than these would run out of registers for their addresses.
  constexpr int height = Area / Span < 8 ? Area / Span : 8;
  for (; column + Span <= columns; column += Span) cover_rows<height, Span>(0, rows, column, tile);
  if constexpr (Span > 1) cover<Area, Span - 1>(rows, column, columns, tile);
}

/// The accumulators of a tile, which leave room for the operands and their products.
constexpr int pair_sums = registers * 3 / 4 - (fused_pairs ? 0 : 2);

template <auto Add, int Height, int Span>
void across_tile(const Correlation& p, Size first, Size vector) {
  const Short* pilots[Height];
  unroll<Height>([&](int i) { pilots[i] = row(p.pilots, first + i); });
  Pairs sums[Height][Span];
  unroll<Height * Span>([&](int i) { sums[i / Span][i % Span] = Pairs{}; });
  const Short* signal = p.signals.data + vector * lanes<Short>;
  for (Size t = 0; t < 2 * p.pilots.width; t += 2, signal += p.signals.stride) {
    Pairs b[Span];
    unroll<Span>([&](int j) { b[j] = load_pairs(signal + j * lanes<Short>); });
    unroll<Height>([&](int i) __attribute__((always_inline)) {
      const Pairs a = broadcast_pair(pilots[i] + t);
      unroll<Span>([&](int j) { Add(sums[i][j], a, b[j]); });
    });
  }
  const Correlation q = p;
  unroll<Height * Span>([&](int i) __attribute__((always_inline)) {
    const Size at = (vector + i % Span) * lanes<float>;
    store(row(q.out, first + i / Span) + at,
          load(q.scales + at) * to_floats(sums[i / Span][i % Span]) - load(q.offsets + at));
  });
}

template <auto Add>
void correlate_across(const Correlation& p) {
  cover<pair_sums, registers / 8>(p.out.height, 0, vectors_in<float>(p.out.width),
                                  [&]<int Height, int Span>(Size first, Size vector) {
                                    across_tile<Add, Height, Span>(p, first, vector);
                                  });
}

template <auto Add, int Height, int Span>
__attribute__((flatten)) void along_tile(const Correlation& p, Size first, Size column) {
  const Short *pilots[Height], *signals[2 * Span];
  unroll<Height>([&](int i) { pilots[i] = row(p.pilots, first + i); });
  unroll<2 * Span>([&](int j) { signals[j] = row(p.signals, 2 * column + j); });
  Pairs sums[Height][2 * Span];
  unroll<Height * Span * 2>([&](int i) { sums[i / (2 * Span)][i % (2 * Span)] = Pairs{}; });
  // With few signals the pilots come from memory, and scattered rows defeat the processor's guess.
  const Short* next[Height];
  unroll<Height>(
      [&](int i) { next[i] = row(p.pilots, least(first + Height + i, p.pilots.height - 1)); });
  for (Size k = 0; k < 2 * p.pilots.width; k += lanes<Short>) {
    unroll<Height>([&](int i)
                       __attribute__((always_inline)) { __builtin_prefetch(next[i] + k, 0, 2); });
    Pairs b[2 * Span];
    unroll<2 * Span>([&](int j) { b[j] = load_pairs(signals[j] + k); });
    unroll<Height>([&](int i) __attribute__((always_inline)) {
      const Pairs a = load_pairs(pilots[i] + k);
      unroll<2 * Span>([&](int j) { Add(sums[i][j], a, b[j]); });
    });
  }
  Floats parts[Height * Span];
  unroll<Height * Span>([&](int i) __attribute__((always_inline)) {
    const Pairs real = sums[i / Span][i % Span * 2], imaginary = sums[i / Span][i % Span * 2 + 1];
    parts[i] = to_floats(blend<1>(real, imaginary) + exchange<1>(blend<1>(imaginary, real)));
  });
  float totals[Size(2) * Height * Span + lanes<float>];
  store_totals<Height * Span>(totals, parts);
  const Correlation q = p;
  unroll<Height>([&](int i) __attribute__((always_inline)) {
    float* to = row(q.out, first + i) + 2 * column;
    unroll<2 * Span>([&](int j) {
      to[j] = q.scales[2 * column + j] * totals[Size(2) * i * Span + j] - q.offsets[2 * column + j];
    });
  });
}

template <auto Add>
void correlate_along(const Correlation& p) {
  const Size padding = (vectors_in<float>(p.out.width) - 1) * lanes<float>;
  for (Size i = 0; i < p.out.height; ++i) store(row(p.out, i) + padding, Floats{});
  cover<registers / 4, 2>(p.out.height, 0, p.out.width,
                          [&]<int Height, int Span>(Size first, Size column) {
                            along_tile<Add, Height, Span>(p, first, column);
                          });
}

/// For Height signals from `first`. The scratch has their conjugates, so the sums are conjugates.
template <int Height, int Span>
void accumulate_tile(const Accumulation& p, Size first, Size vector) {
  Pairs sums[2 * Height][Span];
  unroll<2 * Height * Span>([&](int i) { sums[i / Span][i % Span] = Pairs{}; });
  const Short* signals = p.scratch.data + 4 * first;
  for (Size n = 0; n < p.pilots.height; ++n, signals += p.scratch.stride) {
    const Short* pilot = row(p.pilots, n) + vector * lanes<Short>;
    Pairs b[Span];
    unroll<Span>([&](int j) { b[j] = load_pairs(pilot + j * lanes<Short>); });
    unroll<2 * Height>([&](int i) __attribute__((always_inline)) {
      const Pairs a = broadcast_pair(signals + Size(2) * i);
      unroll<Span>([&](int j) { add_products(sums[i][j], a, b[j]); });
    });
  }
  constexpr float unit = 1 / largest_short;
  const Rows<float> block = p.block;
  unroll<Height * Span>([&](int cell) __attribute__((always_inline)) {
    const int i = cell / Span, j = cell % Span;
    const Floats scale = p.steps[2 * (first + i)] * blend<1>(Floats{} + unit, Floats{} - unit);
    const Pairs real = sums[2 * i][j], imaginary = sums[2 * i + 1][j];
    unroll<2>([&](int half) __attribute__((always_inline)) {
      const Size at = (2 * (vector + j) + half) * lanes<float>;
      if (at >= 2 * block.width) return;
      const Pairs both = half ? interleave<1>(real, imaginary) : interleave<0>(real, imaginary);
      float* to = row(block, first + i) + at;
      store(to, load(to) + scale * to_floats(both));
    });
  });
}

bool accumulate(const Accumulation& p) {
  assert(p.signals.height == p.pilots.height &&
         has_shape(p.block, p.signals.width, p.pilots.width));
  // A signal's step must keep its parts within 16 bits, and every sum of products within 31.
  const float sum_weight = 2 * p.peak * (largest_short / 2e9f);
  const auto larger = [](Floats a, Floats b) { return a > b ? a : b; };
  for (Size k = 0; k < 2 * p.signals.width; k += lanes<float>) {
    Floats widest = Floats{} + 1e-25f, sum{};
    for (Size n = 0; n < p.signals.height; ++n) {
      const Floats size = Floats(Pairs(load(row(p.signals, n) + k)) & 0x7fffffff);
      widest = larger(size, widest);
      sum += size;
    }
    widest = larger(sum * sum_weight, widest);
    const Floats steps = larger(widest, exchange<1>(widest)) / largest_short;
    if (!(largest(steps) <= p.coarsest)) return false;
    store(p.steps + k, steps);
    const Floats conjugate = blend<1>(Floats{} + 1, Floats{} - 1) / steps;
    for (Size n = 0; n < p.signals.height; ++n) {
      store(row(p.scratch, n) + 2 * k, crossed(conjugate * load(row(p.signals, n) + k)));
    }
  }
  const auto tile = [&]<int Height, int Span>(Size first, Size vector) {
    accumulate_tile<Height, Span>(p, first, vector);
  };
  const Size vectors = vectors_in<Short>(p.block.width);
  // Each pass over the pilots serves at least two signals, if there are so many.
  if (p.block.height <= registers / 16) {
    cover<registers / 4, 4>(p.block.height, 0, vectors, tile);
  } else {
    cover<pair_sums / 2, registers == 32 ? 3 : 2>(p.block.height, 0, vectors, tile);
  }
  return true;
}

}  // namespace
}  // namespace grantfree::kernels
