#pragma once

#include "kernels/simd.hpp"

// Part of variant.cpp: complex matrix products on gathered rows, without packing.

namespace grantfree::kernels {
namespace {

/// A tile holds two accumulators per output vector and leaves a quarter of the registers free.
constexpr int tile_outputs = registers * 3 / 8;

GRANTFREE_INLINE bool transposed(Form form) {
  return form == Form::transpose || form == Form::adjoint;
}

/// The rows of b over which one pass sums.
struct Terms {
  Size first, end;
};
/// So many keep a panel of b in the first cache, and a tile of a in the second.
constexpr Size terms_per_pass = 192;

/// Height rows of c from `first`, Span vectors wide from the scalar offset `column`.
template <class Real, int Height, int Span>
void multiply_tile(const Product<Real>& p, Size first, Size column, Terms terms) {
  using V = Vec<Real>;
  const Size step = transposed(p.form) ? p.a.stride : 2;
  const Real* a[Height];
  unroll<Height>(
      [&](int i) { a[i] = transposed(p.form) ? p.a.data + 2 * (first + i) : row(p.a, first + i); });

  V by_real[Height][Span], by_imaginary[Height][Span];
  unroll<Height * Span>(
      [&](int i) { by_real[i / Span][i % Span] = by_imaginary[i / Span][i % Span] = V{}; });
  const bool upper = p.triangle == Triangle::upper_a;
  const bool add = p.add || terms.first > 0;
  if (upper && transposed(p.form)) terms.end = least(terms.end, first + Height);
  if (upper && !transposed(p.form) && terms.first < first) terms.first = first;
  unroll<Height * Span>([&](int i) __attribute__((always_inline)) {
    __builtin_prefetch(row(p.c, first + i / Span) + column + i % Span * lanes<Real>, 1);
  });
  for (Size k = terms.first, at = k * step; k < terms.end; ++k, at += step) {
    const Real* from = row(p.b, k) + column;
    V b[Span];
    unroll<Span>([&](int j) { b[j] = load(from + j * lanes<Real>); });
    unroll<Height>([&](int i) __attribute__((always_inline)) {
      unroll<Span>([&](int j) { by_real[i][j] += a[i][at] * b[j]; });
      unroll<Span>([&](int j) { by_imaginary[i][j] += a[i][at + 1] * b[j]; });
    });
  }

  const Real scale = p.scale;
  const Real turn = p.form == Form::conjugate || p.form == Form::adjoint ? -scale : scale;
  const V times_i = blend<1>(V{} - turn, V{} + turn);
  const Rows<Real> c = p.c;
  unroll<Height>([&](int i) __attribute__((always_inline)) {
    Real* to = row(c, first + i) + column;
    unroll<Span>([&](int j) __attribute__((always_inline)) {
      const V old = add ? load(to + j * lanes<Real>) : V{};
      store(to + j * lanes<Real>,
            old + scale * by_real[i][j] + times_i * exchange<1>(by_imaginary[i][j]));
    });
  });
}

template <class Real, int Height, int Span>
GRANTFREE_INLINE void multiply_rows(const Product<Real>& p, Size first, Size end, Size column,
                                    Terms terms) {
  for (; first + Height <= end; first += Height) {
    multiply_tile<Real, Height, Span>(p, first, column, terms);
  }
  if constexpr (Height > 1) {
    if (first < end) multiply_rows<Real, Height - 1, Span>(p, first, end, column, terms);
  }
}

template <class Real, int Span = tile_outputs / 2>
GRANTFREE_INLINE void multiply_panel(const Product<Real>& p, Size span, Size rows, Size column,
                                     Terms terms) {
  if (span == Span) {
    multiply_rows<Real, Span == 1 ? tile_outputs / 2 : tile_outputs / Span, Span>(p, 0, rows,
                                                                                  column, terms);
  } else if constexpr (Span > 1) {
    multiply_panel<Real, Span - 1>(p, span, rows, column, terms);
  }
}

template <class Real>
GRANTFREE_INLINE void multiply_pass(const Product<Real>& p, Terms terms) {
  const Size vectors = vectors_in<Real>(p.c.width);
  // Few rows leave registers for wider panels.
  const Size usual = p.c.height <= 2                 ? tile_outputs / 2
                     : p.c.height > tile_outputs / 3 ? 2
                                                     : tile_outputs / p.c.height;
  for (Size start = 0, panel = 0, span = 0; start < vectors; start += span, ++panel) {
    span = usual == 2 && vectors - start == 3 ? 3 : least(usual, vectors - start);
    if (p.parts > 1 && panel % p.parts != p.part) continue;
    const Size end = (start + span) * lanes<Real> / 2;
    const Size last =
        p.triangle == Triangle::upper_b ? least(terms.end, end + p.diagonal) : terms.end;
    if (terms.first > 0 && terms.first >= last) continue;
    multiply_panel(p, span, p.triangle == Triangle::upper_c ? least(p.c.height, end) : p.c.height,
                   start * lanes<Real>, {terms.first, last});
  }
}

template <class Real>
void multiply(const Product<Real>& p) {
  assert(p.b.width == p.c.width);
  assert(transposed(p.form) ? has_shape(p.a, p.b.height, p.c.height) && !p.a.index
                            : has_shape(p.a, p.c.height, p.b.height));
  Size first = 0;
  do {
    multiply_pass(p, {first, least(first + terms_per_pass, p.b.height)});
    first += terms_per_pass;
  } while (first < p.b.height);
}

/// Sums Count vectors across their complex lanes at once: lane i of the result is that of v[i].
template <int Count, int Bit, class V>
GRANTFREE_INLINE V totals(const V* v) {
  if constexpr (Bit == 1) {
    return v[0];
  } else if constexpr (Count <= Bit / 2) {
    const V low = totals<Count, Bit / 2>(v);
    return low + exchange<Bit>(low);
  } else {
    const V low = totals<Bit / 2, Bit / 2>(v), high = totals<Count - Bit / 2, Bit / 2>(v + Bit / 2);
    return blend<Bit>(low, high) + exchange<Bit>(blend<Bit>(high, low));
  }
}

template <int Count, class Real>
GRANTFREE_INLINE void store_totals(Real* to, const Vec<Real>* v) {
  constexpr int width = lanes<Real> / 2;
  store(to, totals<(Count < width ? Count : width), width>(v));
  if constexpr (Count > width) store_totals<Count - width>(to + lanes<Real>, v + width);
}

template <class Real, int Height, int Span>
void dots_tile(const Dots<Real>& p, Size first, Size column) {
  using V = Vec<Real>;
  const Real *a[Height], *b[Span];
  unroll<Height>([&](int i) { a[i] = row(p.a, first + i); });
  unroll<Span>([&](int j) { b[j] = row(p.b, column + j); });

  V direct[Height * Span], crossed[Height * Span];
  unroll<Height * Span>([&](int i) { direct[i] = crossed[i] = V{}; });
  for (Size k = 0; k < 2 * p.b.width; k += lanes<Real>) {
    V right[Span];
    unroll<Span>([&](int j) { right[j] = load(b[j] + k); });
    unroll<Height>([&](int i) __attribute__((always_inline)) {
      const V left = load(a[i] + k), swapped = exchange<1>(left);
      unroll<Span>([&](int j) { direct[i * Span + j] += left * right[j]; });
      unroll<Span>([&](int j) { crossed[i * Span + j] += swapped * right[j]; });
    });
  }

  unroll<Height * Span>([&](int i) __attribute__((always_inline)) {
    direct[i] = blend<1>(direct[i], crossed[i]) + exchange<1>(blend<1>(-crossed[i], direct[i]));
  });
  Real sums[2 * Height * Span + lanes<Real>];
  store_totals<Height * Span>(sums, direct);
  unroll<Height>([&](int i) __attribute__((always_inline)) {
    __builtin_memcpy(row(p.c, first + i) + 2 * column, sums + 2 * i * Span,
                     sizeof(Real) * 2 * Span);
  });
}

template <class Real, int Height, int Span>
GRANTFREE_INLINE void dots_columns(const Dots<Real>& p, Size first, Size column) {
  for (; column + Span <= p.c.width; column += Span) {
    dots_tile<Real, Height, Span>(p, first, column);
  }
  if constexpr (Span > 1) dots_columns<Real, Height, Span - 1>(p, first, column);
}

template <class Real>
void dots(const Dots<Real>& p) {
  assert(p.a.width == p.b.width && has_shape(p.c, p.a.height, p.b.height));
  constexpr int height = registers / 8, span = 3;
  const Size padding = (vectors_in<Real>(p.c.width) - 1) * lanes<Real>;
  for (Size i = 0; i < p.c.height; ++i) store(row(p.c, i) + padding, Vec<Real>{});
  Size first = 0;
  for (; first + height <= p.c.height; first += height) {
    dots_columns<Real, height, span>(p, first, p.upper ? first : 0);
  }
  for (; first < p.c.height; ++first) dots_columns<Real, 1, span>(p, first, p.upper ? first : 0);
}

/// Transposes a square of complex numbers, which has a vector for each row.
template <class Real, int Bit = 2>
GRANTFREE_INLINE void transpose_square(Vec<Real>* rows) {
  if constexpr (Bit < lanes<Real>) {
    unroll<lanes<Real> / 2>([&](int i) __attribute__((always_inline)) {
      if (i & Bit / 2) return;
      const Vec<Real> upper = rows[i], lower = rows[i | Bit / 2];
      rows[i] = blend<Bit>(upper, exchange<Bit>(lower));
      rows[i | Bit / 2] = blend<Bit>(exchange<Bit>(upper), lower);
    });
    transpose_square<Real, 2 * Bit>(rows);
  }
}

template <class Real>
void transpose(const Transposition<Real>& job) {
  const Transposition<Real> p = job;
  assert(has_shape(p.to, p.from.width, p.from.height));
  constexpr int side = lanes<Real> / 2;
  for (Size i = 0; i < p.from.height; i += side) {
    for (Size j = 0; j < p.from.width; j += side) {
      Vec<Real> square[side];
      unroll<side>([&](int k) __attribute__((always_inline)) {
        square[k] = i + k < p.from.height
                        ? (p.weight ? p.weight[i + k] : 1) * load(row(p.from, i + k) + 2 * j)
                        : Vec<Real>{};
      });
      transpose_square<Real>(square);
      unroll<side>([&](int k) __attribute__((always_inline)) {
        if (j + k < p.to.height) store(row(p.to, j + k) + 2 * i, square[k]);
      });
    }
  }
}

}  // namespace
}  // namespace grantfree::kernels
