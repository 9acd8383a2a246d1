#pragma once

#include <memory>

#include "receiver/pilots/fourier.hpp"
#include "receiver/pilots/likeness.hpp"
#include "receiver/pilots/paths.hpp"
#include "receiver/pilots/rounded.hpp"

namespace grantfree::receiver {

/// How F acts. The pilots are stored at unit norm, one device per row, unless they are Fourier
/// pilots. Copies and slices share them.
class Pilots {
 public:
  /// `columns` is pilot_length x devices.
  Pilots(const ConstMatrixRef& columns, const Signature& signature, bool single);
  Pilots(const pilots::Fourier& stated, bool single);

  Pilots slice(Index first, Index count) const;
  /// A dense copy for some whole senders.
  Pilots part(DeviceList devices) const;
  /// The same, given their `rows` in other coordinates.
  Pilots part(DeviceList devices, Panel<double> rows) const;
  /// The same columns, set up anew.
  Pilots rebuilt(const Signature& signature, bool single) const;
  /// Writes them as they came, devices x pilot_length.
  void restore(Complex* rows) const;

  Index length() const { return length_; }
  Index devices() const { return count_; }
  /// The number that the first device has among those that the pilots were made for.
  Index first() const { return first_; }
  /// Null if they are stored. Otherwise only their copies can be had.
  const FourierPilots* fourier() const { return store_->fourier.get(); }
  Layout layout() const { return layout_; }
  bool single() const { return rows_->index() == 0; }
  /// The norm that the device's pilot came with, times the root of its path's share.
  double norm(Index device) const { return (*norms_)[first_ + device]; }
  auto norms() const { return norms_->segment(first_, count_); }
  /// Null if there is one path, with all the gain.
  const Paths* paths() const { return store_->paths.get(); }
  /// See Paths::mixing.
  auto mixing(Id first) const { return store_->paths->mixing(Id(first_) + first); }

  /// See `receiver::kinship`.
  double kinship() const { return kinship_; }
  bool grid() const { return kinship_ > tuning::signature::grid_kinship; }
  /// Whether the choices are points of a grid, between which the truth may lie. A model that calls
  /// itself a grid and has several paths describes whole cells.
  bool grid_of_points() const { return grid() && !cells_; }

  bool coherent() const { return store_->likeness.coherent; }
  Index spread() const { return store_->likeness.spread; }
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

  /// The copy in 16 bits, which the following needs, or null.
  const RoundedPilots* rounded() const { return store_->rounded.get(); }
  /// `job` has all but the pilots.
  bool accumulate(const kernels::Variant& variant, DeviceList devices,
                  kernels::Accumulation job) const {
    job.pilots = store_->rounded->rows.pick(devices, first_);
    job.peak = store_->rounded->peak;
    return variant.rounded.accumulate(job);
  }

  /// Copies, in any precision.
  template <class Real>
  void copy(Index device, std::complex<Real>* to) const {
    if (fourier()) return fourier()->copy(first_ + device, to);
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
    std::unique_ptr<const Paths> paths{};
    std::unique_ptr<const RoundedPilots> rounded{};
    std::unique_ptr<const FourierPilots> fourier{};
    Likeness likeness{};
  };

  /// Takes a store that has its rows, norms and paths, and does the rest of the set-up.
  void adopt(const std::shared_ptr<Store>& store);
  /// The same for a part.
  Pilots with_rows(DeviceList devices, kernels::EitherPanel rows, bool coherent) const;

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
  bool cells_ = false;
  double kinship_ = 0;
};

}  // namespace grantfree::receiver
