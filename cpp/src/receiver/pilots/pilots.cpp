#include "receiver/pilots/pilots.hpp"

#include <cmath>

#include "model/require.hpp"
#include "receiver/pilots/choices.hpp"

namespace grantfree::receiver {
namespace {

void refuse(double energy, Index column, Index width) {
  const std::string place = "column " + std::to_string(width == 1 ? column : column % width) +
                            (width == 1 ? "" : " of device " + std::to_string(column / width));
  require(std::isfinite(energy), "pilots holds NaN or infinity in ", place,
          "; expected finite values");
  require(false, "pilots has only zeros in ", place,
          "; expected a non-zero pilot for every device");
}

template <class Columns, class Real>
void normalize(const Columns& columns, const Panel<Real>& rows, Index width,
               Eigen::VectorXd& norms) {
  // Transposes patch by patch, so that either memory order is read and written in whole lines.
  constexpr Index band = 64, run = 16;
  const auto for_each = [&](Index first, Index end, auto action) {
    for (Index start = 0; start < columns.rows(); start += run) {
      const Index stop = std::min(columns.rows(), start + run);
      for (Index n = first; n < end; ++n) action(n, start, stop);
    }
  };
  for (Index first = 0; first < columns.cols(); first += band) {
    const Index end = std::min(columns.cols(), first + band);
    for_each(first, end, [&](Index n, Index start, Index stop) {
      double energy = 0;
      for (Index t = start; t < stop; ++t) energy += Eigen::numext::abs2(Complex(columns(t, n)));
      norms[n] += energy;
    });
    for (Index n = first; n < end; ++n) {
      if (!std::isnormal(norms[n])) refuse(norms[n], n, width);
      norms[n] = std::sqrt(norms[n]);
    }
    for_each(first, end, [&](Index n, Index start, Index stop) {
      const double scale = 1 / norms[n];
      for (Index t = start; t < stop; ++t) {
        rows[n][t] = std::complex<Real>(scale * Complex(columns(t, n)));
      }
    });
  }
}

}  // namespace

Pilots::Pilots(const ConstMatrixRef& columns, const Signature& signature, bool single)
    : layout_{Id(signature.choices), Id(signature.paths.size())},
      length_(columns.rows()),
      count_(columns.cols()),
      cells_(signature.grid && layout_.paths > 1) {
  auto store = std::make_shared<Store>(
      Store{kernels::make_panel(single, count_, length_), Eigen::VectorXd::Zero(count_)});
  columns.visit([&](const auto& map) {
    std::visit([&](const auto& rows) { normalize(map, rows, layout_.width(), store->norms); },
               store->rows);
  });
  if (signature.paths != Signature().paths) {
    store->paths = std::make_unique<const Paths>(std::visit(
        [&](const auto& rows) { return Paths(rows, store->norms, signature.paths); }, store->rows));
  }
  adopt(store);
}

Pilots::Pilots(const pilots::Fourier& stated, bool single)
    : length_(std::ssize(stated.rows)), count_(stated.devices) {
  const bool stored = count_ <= tuning::search::shortlist_size(length_);
  FourierPilots fourier(stated);
  auto store = std::make_shared<Store>(Store{
      kernels::make_panel(single, stored ? count_ : 0, length_), Eigen::VectorXd::Ones(count_)});
  for (Index n = 0; stored && n < count_; ++n) {
    std::visit([&](const auto& rows) { fourier.copy(n, rows[n]); }, store->rows);
  }
  if (!stored) store->fourier = std::make_unique<const FourierPilots>(std::move(fourier));
  adopt(store);
}

void Pilots::adopt(const std::shared_ptr<Store>& store) {
  store_ = store;
  rows_ = paths() && paths()->rows ? paths()->rows.get() : &store->rows;
  norms_ = paths() ? &paths()->norms : &store->norms;
  if (fourier()) {
    store->likeness.coherent = fourier()->coherent();
    return;
  }
  store->likeness =
      std::visit([&](const auto& rows) { return Likeness(rows, *norms_, layout_); }, *rows_);
  kinship_ = receiver::kinship(*this);
  if (single() && !grid() && kernels::select().rounded.shorts.fast &&
      length_ >= tuning::rounding::shortest && length_ <= tuning::rounding::longest) {
    store->rounded = std::make_unique<const RoundedPilots>(std::get<Panel<float>>(*rows_));
  }
}

Pilots Pilots::part(DeviceList devices) const {
  kernels::EitherPanel rows = kernels::make_panel(single(), std::ssize(devices), length_);
  std::visit([&](const auto& panel) { gather(devices, panel); }, rows);
  return with_rows(devices, std::move(rows), false);
}

Pilots Pilots::part(DeviceList devices, Panel<double> rows) const {
  // They fill their few dimensions, which is no case for AMP.
  return with_rows(devices, std::move(rows), true);
}

Pilots Pilots::with_rows(DeviceList devices, kernels::EitherPanel rows, bool coherent) const {
  Pilots part = *this;
  part.first_ = 0;
  part.count_ = std::ssize(devices);
  part.length_ = std::visit([](const auto& panel) { return panel.width(); }, rows);
  const auto store = std::make_shared<Store>(Store{std::move(rows), Eigen::VectorXd(part.count_)});
  for (Index i = 0; const Id n : devices) store->norms[i++] = norm(n);
  part.adopt(store);
  store->likeness.coherent |= coherent;
  return part;
}

Pilots Pilots::slice(Index first, Index count) const {
  Pilots part = *this;
  part.first_ += first;
  part.count_ = count;
  return part;
}

std::vector<Likeness::Twin> Pilots::twins() const {
  const auto from = [&](Index device) {
    return std::ranges::lower_bound(store_->likeness.twins, device, {}, &Likeness::Twin::device);
  };
  std::vector own(from(first_), from(first_ + count_));
  for (auto& twin : own) twin.device -= Id(first_);
  return own;
}

Pilots Pilots::rebuilt(const Signature& signature, bool single) const {
  if (fourier()) return {fourier()->stated(), single};
  Matrix<Complex> rows(count_, length_);
  restore(rows.data());
  return {rows.transpose(), signature, single};
}

void Pilots::restore(Complex* rows) const {
  for (Index n = first_; n < first_ + count_; ++n, rows += length_) {
    if (fourier()) {
      fourier()->copy(n, rows);
      continue;
    }
    Eigen::Map<Eigen::RowVectorXcd> row(rows, length_);
    std::visit([&](const auto& given) { row = given.matrix().row(n).template cast<Complex>(); },
               store_->rows);
    // At exactly its old norm, the pilot rounds to the same row again.
    row *= store_->norms[n] / row.norm();
  }
}

}  // namespace grantfree::receiver
