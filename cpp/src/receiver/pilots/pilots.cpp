#include "receiver/pilots/pilots.hpp"

#include <cmath>

#include "model/require.hpp"

namespace grantfree::receiver {
namespace {

template <class Columns, class Real>
void normalize(const Columns& columns, const Panel<Real>& rows, Eigen::VectorXd& norms) {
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
      require(std::isfinite(norms[n]), "pilots holds NaN or infinity in column ", n,
              "; expected finite values");
      require(std::isnormal(norms[n]), "pilots has only zeros in column ", n,
              "; expected a non-zero pilot for every device");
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

Pilots::Pilots(const ConstMatrixRef& columns, bool single)
    : length_(columns.rows()), count_(columns.cols()) {
  auto store = std::make_shared<Store>(
      Store{kernels::make_panel(single, count_, length_), Eigen::VectorXd::Zero(count_)});
  columns.visit([&](const auto& map) {
    std::visit([&](const auto& rows) { normalize(map, rows, store->norms); }, store->rows);
  });
  store->likeness = std::visit([](const auto& rows) { return Likeness(rows); }, store->rows);
  store_ = std::move(store);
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

Pilots Pilots::widened() const {
  Matrix<Complex> rows(count_, length_);
  restore(rows.data());
  return {rows.transpose(), false};
}

void Pilots::restore(Complex* rows) const {
  for (Index n = 0; n < count_; ++n, rows += length_) {
    copy(n, rows);
    // At exactly its old norm, the pilot rounds to the same row again.
    Eigen::Map<Vector<Complex>> row(rows, length_);
    row *= norm(n) / row.norm();
  }
}

}  // namespace grantfree::receiver
