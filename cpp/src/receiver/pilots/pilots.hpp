#pragma once

#include <memory>

#include "receiver/pilots/likeness.hpp"
#include "receiver/pilots/paths.hpp"

namespace grantfree::receiver {

/// How F acts. The pilots are stored at unit norm, one device per row. Copies and slices share
/// them.
class Pilots {
 public:
  /// `columns` is pilot_length x devices.
  Pilots(const ConstMatrixRef& columns, const Signature& signature, bool single);

  Pilots slice(Index first, Index count) const;
  /// The same columns, set up anew.
  Pilots rebuilt(const Signature& signature, bool single) const;
  /// Writes them as they came, devices x pilot_length.
  void restore(Complex* rows) const;

  Index length() const { return length_; }
  Index devices() const { return count_; }
  Layout layout() const { return layout_; }
  bool single() const { return rows_->index() == 0; }
  /// The norm that the device's pilot came with, times the root of its path's share.
  double norm(Index device) const { return (*norms_)[first_ + device]; }
  auto norms() const { return norms_->segment(first_, count_); }
  /// Null if there is one path, with all the gain.
  const Paths* paths() const { return store_->paths ? &*store_->paths : nullptr; }
  /// See Paths::mixing.
  auto mixing(Id first) const { return store_->paths->mixing(Id(first_) + first); }

  /// See `receiver::kinship`.
  double kinship() const { return kinship_; }
  bool grid() const { return kinship_ > tuning::signature::grid_kinship; }
  /// Whether the choices are points of a grid, between which the truth may lie. A model that calls
  /// itself a grid and has several paths describes whole cells.
  bool grid_of_points() const { return grid() && !cells_; }

  bool coherent() const { return store_->likeness.coherent; }
  /// Those of these devices that share their pilot.
  std::vector<Likeness::Twin> twins() const;

  /// Row i of `out` becomes f^H O for the pilot f of devices[i] and the filter's signals O. This
  /// and `accumulate` read the pilots in place, so Real must be the stored precision.
  template <class Real>
  void correlate(DeviceList devices, const MatchedFilter<Real>& filter,
                 const Rows<Real>& out) const {
    filter.apply(pick<Real>(devices), out);
  }
  /// Adds what the devices send to `block`, which has a row for each column of `signals`.
  template <class Real>
  void accumulate(const Algebra<Real>& algebra, DeviceList devices, const Rows<Real>& signals,
                  const Panel<Real>& block) const {
    algebra.multiply(
        {.a = signals, .form = Form::transpose, .b = pick<Real>(devices), .c = block, .add = true});
  }

  /// Copies, in any precision.
  template <class Real>
  void copy(Index device, std::complex<Real>* to) const {
    std::visit(
        [&](auto& rows) {
          std::copy_n(reinterpret_cast<decltype(rows[0]->real())*>(rows[first_ + device]),
                      2 * length_, reinterpret_cast<Real*>(to));
        },
        *rows_);
  }
  template <class Real>
  Rows<Real> gather(DeviceList devices, const Panel<Real>& to) const {
    for (Index i = 0; i < std::ssize(devices); ++i) copy(devices[i], to[i]);
    return to.top(std::ssize(devices));
  }

 private:
  struct Store {
    kernels::EitherPanel rows;
    Eigen::VectorXd norms;
    std::optional<Paths> paths{};
    Likeness likeness{};
  };

  template <class Real>
  Rows<Real> pick(DeviceList devices) const {
    return std::get<Panel<Real>>(*rows_).pick(devices, first_);
  }

  std::shared_ptr<const Store> store_;
  // These point into the store: at the pilots as they came, or at what its paths made of them.
  const kernels::EitherPanel* rows_ = nullptr;
  const Eigen::VectorXd* norms_ = nullptr;
  Layout layout_;
  Index length_, first_ = 0, count_;
  bool cells_;
  double kinship_ = 0;
};

}  // namespace grantfree::receiver
