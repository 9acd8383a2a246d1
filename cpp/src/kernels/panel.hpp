#pragma once

#include <cassert>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <span>
#include <variant>

#include "grantfree/matrix_ref.hpp"
#include "kernels/kernels.hpp"

namespace grantfree::kernels {

/// Zeroed, aligned bytes. Large blocks cost no memory until they are written.
class Storage {
 public:
  explicit Storage(Size bytes);
  void* data() const { return aligned_; }

 private:
  struct Free {
    void operator()(void* block) const { std::free(block); }
  };
  std::unique_ptr<void, Free> block_;
  void* aligned_;
};

/// `count` scalars, rounded up to whole blocks.
template <class Real>
constexpr Size padded(Size count) {
  constexpr Size block = block_bytes / sizeof(Real);
  return (count + block - 1) / block * block;
}

/// Some rows of a panel, as an operand of the kernels.
template <class Real>
struct View : Rows<Real> {
  /// The first columns. Kernels take the rest of their last vector for padding.
  View left(Size columns) const {
    assert(columns <= this->width);
    View narrow = *this;
    narrow.width = columns;
    return narrow;
  }
  /// The columns from `first`, which must begin a block.
  View from(Size first) const {
    assert(2 * first == padded<Real>(2 * first) && first <= this->width);
    View rest = *this;
    rest.data += 2 * first;
    rest.width -= first;
    return rest;
  }
};

/// A row-major complex matrix with the zero padding that the kernels need.
template <class Real>
class Panel {
 public:
  using Scalar = std::complex<Real>;

  Panel(Size height, Size width)
      : height_(height),
        width_(width),
        stride_(stride_for(width)),
        storage_(height * stride_ * sizeof(Real)) {}

  Size height() const { return height_; }
  Size width() const { return width_; }
  Scalar* operator[](Size row) const { return reinterpret_cast<Scalar*>(data() + row * stride_); }

  View<Real> slice(Size first, Size count) const {
    assert(first >= 0 && first + count <= height_);
    return {
        {.data = data() + first * stride_, .height = count, .width = width_, .stride = stride_}};
  }
  View<Real> top(Size count) const { return slice(0, count); }
  /// The rows `first + index[i]`.
  View<Real> pick(std::span<const Id> index, Size first = 0) const {
    return {{.data = data() + first * stride_,
             .height = std::ssize(index),
             .width = width_,
             .stride = stride_,
             .index = index.data()}};
  }
  operator Rows<Real>() const { return top(height_); }

  auto matrix() const {
    return Eigen::Map<Matrix<Scalar>, 0, Eigen::OuterStride<>>((*this)[0], height_, width_,
                                                               Eigen::OuterStride<>(stride_ / 2));
  }
  /// All real and imaginary parts of the first rows, with the padding, as one array.
  auto flat(Size rows) const {
    return Eigen::Map<Eigen::Array<Real, Eigen::Dynamic, 1>, Eigen::Aligned16>(data(),
                                                                               rows * stride_);
  }
  auto flat() const { return flat(height_); }
  /// `count` entries of a row from the column `first`, as real numbers. If `Count` is not zero, it
  /// is that number.
  template <int Count = 0>
  auto reals(Size row, Size first, Size count) const {
    using Reals = Eigen::Array<Real, Count == 0 ? Eigen::Dynamic : 2 * Count, 1>;
    return Eigen::Map<Reals>(data() + row * stride_ + 2 * first, 2 * count);
  }
  void clear(Size first, Size count) const {
    std::memset(data() + first * stride_, 0, count * stride_ * sizeof(Real));
  }
  void clear() const { clear(0, height_); }

 private:
  static Size stride_for(Size width) {
    // Rows a large power of two apart would compete for the same cache sets.
    const Size stride = padded<Real>(2 * width);
    return width > 0 && stride * sizeof(Real) % 1024 == 0 ? padded<Real>(stride + 1) : stride;
  }

  Real* data() const { return static_cast<Real*>(storage_.data()); }

  Size height_, width_, stride_;
  Storage storage_;
};

/// A panel whose precision is chosen at run time.
using EitherPanel = std::variant<Panel<float>, Panel<double>>;

inline EitherPanel make_panel(bool single, Size height, Size width) {
  if (single) return Panel<float>(height, width);
  return Panel<double>(height, width);
}

}  // namespace grantfree::kernels
