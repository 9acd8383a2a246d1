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

template <class Real>
void factorize(const Factorization<Real>& job) {
  const Rows<Real> gram = job.gram, root = job.root, inverse = job.inverse;
  const Size size = gram.height;
  const Real shift = job.shift;
  assert(gram.width == size && has_shape(root, size, size));
  assert(!inverse.data || has_shape(inverse, size, size));
  constexpr Size block = tile_outputs / 2, width = lanes<Real> / 2;
  const auto aligned = [](Size column) { return column / width * width; };
  // Row i of `to`, from the vector that holds the diagonal, becomes `factor` times that of `from`.
  const auto scale_row = [&](Rows<Real> from, Real factor, Rows<Real> to, Size i, Size column) {
    for (Size k = 2 * aligned(column); k < 2 * size; k += lanes<Real>) {
      store(row(to, i) + k, factor * load(row(from, i) + k));
    }
  };

  // U[i] = (gram[i] - sum over k < i of conj(U[k][i]) U[k]) / U[i][i]
  const auto eliminate = [&](Size first, Size count, Size from) {
    const Size column = aligned(first);
    multiply<Real>({.a = part(root, from, first, first, first + count),
                    .form = Form::adjoint,
                    .b = part(root, from, first, column, size),
                    .c = part(root, first, first + count, column, size),
                    .scale = -1,
                    .add = true});
  };
  for (Size first = 0; first < size; first += block) {
    const Size end = least(size, first + block);
    for (Size i = first; i < end; ++i) scale_row(gram, 1, root, i, first);
    eliminate(first, end - first, 0);
    for (Size i = first; i < end; ++i) {
      if (i > first) eliminate(i, 1, first);
      // In exact arithmetic no pivot is below the shift.
      const Real excess = row(root, i)[2 * i];
      const Real pivot = Real(__builtin_sqrt(shift + (excess > 0 ? excess : 0)));
      scale_row(root, 1 / pivot, root, i, i);
      for (Size k = 2 * aligned(first); k < 2 * i + 2; ++k) row(root, i)[k] = 0;
      row(root, i)[2 * i] = pivot;
    }
  }

  if (!inverse.data) return;

  // V[i] = (e_i - sum over k > i of U[i][k] V[k]) / U[i][i]
  const auto substitute = [&](Size first, Size count, Size end) {
    const Size from = first + count, column = aligned(from);
    multiply<Real>({.a = part(root, first, from, from, end),
                    .b = part(inverse, from, end, column, size),
                    .c = part(inverse, first, from, column, size),
                    .scale = -1,
                    .add = true,
                    .triangle = Triangle::upper_b,
                    .diagonal = column - from});
  };
  for (Size end = size; end > 0; end -= block) {
    const Size first = end - least(end, block);
    for (Size i = first; i < end; ++i) {
      for (Size k = 2 * aligned(i); k < 2 * size; k += lanes<Real>) {
        store(row(inverse, i) + k, Vec<Real>{});
      }
      row(inverse, i)[2 * i] = 1;
    }
    if (end < size) substitute(first, end - first, size);
    for (Size i = end - 1; i >= first; --i) {
      if (i + 1 < end) substitute(i, 1, end);
      scale_row(inverse, 1 / row(root, i)[2 * i], inverse, i, i);
    }
  }
}

}  // namespace
}  // namespace grantfree::kernels
