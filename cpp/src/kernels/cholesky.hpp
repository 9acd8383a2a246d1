#pragma once

#include "kernels/products.hpp"

// Part of variant.cpp: the Cholesky factor and its inverse, row by row, in blocks of rows.

namespace grantfree::kernels {
namespace {

template <class Real>
GRANTFREE_INLINE Rows<Real> part(const Rows<Real>& rows, Size first, Size end, Size first_column,
                                 Size end_column) {
  return {.data = rows.data + first * rows.stride + 2 * first_column,
          .height = end - first,
          .width = end_column - first_column,
          .stride = rows.stride};
}

/// The rows of a triangular factor that one product finds together.
constexpr int factor_block = tile_outputs / 2;

/// Ends a row within its block: from `column` on, it becomes `scale` times itself less the
/// rows of `others`, each times its complex weight.
template <class Real, int Count = factor_block - 1>
GRANTFREE_INLINE void end_row(Real* own, Rows<Real> others, const Real* weights, Real scale,
                              Size column) {
  if constexpr (Count > 0) {
    if (others.height < Count) return end_row<Real, Count - 1>(own, others, weights, scale, column);
  }
  using V = Vec<Real>;
  V by_real[Count + 1], by_imaginary[Count + 1];
  unroll<Count>([&](Size i) {
    by_real[i] = V{} - weights[2 * i];
    by_imaginary[i] = blend<1>(V{} + weights[2 * i + 1], V{} - weights[2 * i + 1]);
  });
  for (Size k = 2 * column; k < 2 * others.width; k += lanes<Real>) {
    V sum = load(own + k);
    unroll<Count>([&](int i) __attribute__((always_inline)) {
      const V other = load(others.data + i * others.stride + k);
      sum += by_real[i] * other + by_imaginary[i] * exchange<1>(other);
    });
    store(own + k, scale * sum);
  }
}

template <class Real>
GRANTFREE_INLINE Size aligned(Size column) {
  return column - column % (lanes<Real> / 2);
}

/// U[i] = (gram[i] - sum over k < i of conj(U[k][i]) U[k]) / U[i][i]
template <class Real>
void find_root(Rows<Real> gram, Real shift, Rows<Real> root) {
  const Size size = gram.height;
  for (Size first = 0; first < size; first += factor_block) {
    const Size end = least(size, first + factor_block), column = aligned<Real>(first);
    for (Size i = first; i < end; ++i) {
      for (Size k = 2 * column; k < 2 * size; k += lanes<Real>) {
        store(row(root, i) + k, load(row(gram, i) + k));
      }
    }
    multiply<Real>({.a = part(root, 0, first, first, end),
                    .form = Form::adjoint,
                    .b = part(root, 0, first, column, size),
                    .c = part(root, first, end, column, size),
                    .scale = -1,
                    .add = true});
    for (Size i = first; i < end; ++i) {
      Real weights[2 * factor_block], excess = row(root, i)[2 * i];
      for (Size k = first; k < i; ++k) {
        const Real real = row(root, k)[2 * i], imaginary = row(root, k)[2 * i + 1];
        weights[2 * (k - first)] = real;
        weights[2 * (k - first) + 1] = -imaginary;
        excess -= real * real + imaginary * imaginary;
      }
      // In exact arithmetic no pivot is below the shift.
      const Real pivot = Real(__builtin_sqrt(shift + (excess > 0 ? excess : 0)));
      end_row(row(root, i), part(root, first, i, 0, size), weights, 1 / pivot, aligned<Real>(i));
      for (Size k = 2 * column; k < 2 * i + 2; ++k) row(root, i)[k] = 0;
      row(root, i)[2 * i] = pivot;
    }
  }
}

/// V[i] = (e_i - sum over k > i of U[i][k] V[k]) / U[i][i]
template <class Real>
void invert_root(Rows<Real> root, Rows<Real> inverse) {
  const Size size = root.height;
  for (Size end = size; end > 0; end -= factor_block) {
    const Size first = end - least(end, factor_block), column = aligned<Real>(end);
    for (Size i = first; i < end; ++i) {
      for (Size k = 2 * aligned<Real>(i); k < 2 * size; k += lanes<Real>) {
        store(row(inverse, i) + k, Vec<Real>{});
      }
      row(inverse, i)[2 * i] = 1;
    }
    if (end < size) {
      multiply<Real>({.a = part(root, first, end, end, size),
                      .b = part(inverse, end, size, column, size),
                      .c = part(inverse, first, end, column, size),
                      .scale = -1,
                      .add = true,
                      .triangle = Triangle::upper_b,
                      .diagonal = column - end});
    }
    for (Size i = end - 1; i >= first; --i) {
      const Real* own = row(root, i) + 2 * i;
      end_row(row(inverse, i), part(inverse, i + 1, end, 0, size), own + 2, 1 / own[0],
              aligned<Real>(i));
    }
  }
}

template <class Real>
void factorize(const Factorization<Real>& job) {
  [[maybe_unused]] const Size size = job.gram.height;
  assert(job.gram.width == size && has_shape(job.root, size, size));
  assert(!job.inverse.data || has_shape(job.inverse, size, size));
  find_root(job.gram, job.shift, job.root);
  if (job.inverse.data) invert_root(job.root, job.inverse);
}

}  // namespace
}  // namespace grantfree::kernels
