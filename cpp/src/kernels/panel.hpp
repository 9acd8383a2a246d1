#pragma once

#include <cstdlib>
#include <cstring>
#include <memory>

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

  Rows<Real> from(Size first) const { return {data() + first * stride_, stride_}; }
  Rows<Real> pick(const Id* index) const { return {data(), stride_, index}; }
  operator Rows<Real>() const { return from(0); }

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
  void clear() const { std::memset(data(), 0, height_ * stride_ * sizeof(Real)); }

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

}  // namespace grantfree::kernels
