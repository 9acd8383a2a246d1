#pragma once

#include <memory>

#include "receiver/pilots/likeness.hpp"

namespace grantfree::receiver {

/// How F acts. The pilots are stored at unit norm, one device per row. Copies and slices share
/// them.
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
        store_->rows);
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
    Likeness likeness{};
  };

  template <class Real>
  Rows<Real> pick(DeviceList devices) const {
    return std::get<Panel<Real>>(store_->rows).pick(devices, first_);
  }

  std::shared_ptr<const Store> store_;
  Index length_, first_ = 0, count_;
};

}  // namespace grantfree::receiver
