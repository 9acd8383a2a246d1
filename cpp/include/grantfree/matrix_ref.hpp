#pragma once

#include <type_traits>

#include "grantfree/types.hpp"

namespace grantfree {

/// A view of the caller's complex matrix, in single or double precision and with any strides.
/// Copies nothing, so the matrix must outlive it.
class ConstMatrixRef {
  template <class Real>
  using Map = Eigen::Map<const Matrix<std::complex<Real>>, Eigen::Unaligned,
                         Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>>;

 public:
  /// A plain buffer. Strides count complex elements.
  template <class Real>
  ConstMatrixRef(const std::complex<Real>* data, Index rows, Index cols, Index row_stride,
                 Index col_stride)
      : data_(data),
        rows_(rows),
        cols_(cols),
        row_stride_(row_stride),
        col_stride_(col_stride),
        single_(std::is_same_v<Real, float>) {
    static_assert(std::is_same_v<Real, float> || std::is_same_v<Real, double>);
  }

  /// A plain buffer in row-major order.
  template <class Real>
  ConstMatrixRef(const std::complex<Real>* data, Index rows, Index cols)
      : ConstMatrixRef(data, rows, cols, cols, 1) {}

  /// Any Eigen matrix, map, block or transpose. Call `.eval()` on other expressions.
  template <class Derived>
  ConstMatrixRef(const Eigen::DenseBase<Derived>& matrix)
      : ConstMatrixRef(matrix.derived().data(), matrix.rows(), matrix.cols(),
                       matrix.derived().rowStride(), matrix.derived().colStride()) {}

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }

  /// Calls `function` with an Eigen map of the matrix in its own precision.
  template <class Function>
  auto visit(Function&& function) const {
    return single_ ? function(map<float>()) : function(map<double>());
  }

 private:
  template <class Real>
  Map<Real> map() const {
    return Map<Real>(static_cast<const std::complex<Real>*>(data_), rows_, cols_,
                     {row_stride_, col_stride_});
  }

  const void* data_;
  Index rows_, cols_, row_stride_, col_stride_;
  bool single_;
};

}  // namespace grantfree
