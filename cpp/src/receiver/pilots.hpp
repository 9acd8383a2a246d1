#pragma once

#include <memory>
#include <span>
#include <variant>

#include "kernels/panel.hpp"

namespace grantfree::receiver {

using kernels::Id;
using kernels::Panel;
using kernels::Rows;

/// The pilots of a run of devices, at unit norm, one per row. Copies and slices share them.
class Pilots {
 public:
  /// `columns` is pilot_length x devices.
  Pilots(const ConstMatrixRef& columns, bool single);

  Pilots slice(Index first, Index count) const;
  /// A copy in double precision.
  Pilots widened() const;
  /// Writes them at their own norms, devices x pilot_length.
  void restore(Complex* rows) const;

  Index length() const { return length_; }
  Index devices() const { return count_; }
  bool single() const { return store_->rows.index() == 0; }
  /// The norm that the device's pilot came with.
  double norm(Index device) const { return store_->norms[first_ + device]; }

  auto norms() const { return store_->norms.segment(first_, count_); }

  /// In place, so Real must be the stored precision.
  template <class Real>
  Rows<Real> pick(const Id* devices) const {
    Rows<Real> rows = std::get<Panel<Real>>(store_->rows).from(first_);
    rows.index = devices;
    return rows;
  }

  /// Copies, in any precision.
  template <class Real>
  void copy(Index device, std::complex<Real>* to) const {
    std::visit(
        [&](auto& rows) {
          std::copy_n(reinterpret_cast<decltype(rows[0]->real())*>(rows[first_ + device]),
                      2 * length_, reinterpret_cast<Real*>(to));
        },
        store_->rows);
  }
  template <class Real>
  void gather(std::span<const Id> devices, const Panel<Real>& to) const {
    for (Index i = 0; i < std::ssize(devices); ++i) copy(devices[i], to[i]);
  }

 private:
  struct Store {
    std::variant<Panel<float>, Panel<double>> rows;
    Eigen::VectorXd norms;
  };

  std::shared_ptr<const Store> store_;
  Index length_, first_ = 0, count_;
};

}  // namespace grantfree::receiver
