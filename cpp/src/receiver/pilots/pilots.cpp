#include "receiver/pilots/pilots.hpp"

#include <cmath>

#include "model/require.hpp"
#include "receiver/pilots/choices.hpp"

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

Pilots::Pilots(const ConstMatrixRef& columns, const Signature& signature, bool single)
    : layout_{Id(signature.choices), Id(signature.paths.size())},
      length_(columns.rows()),
      count_(columns.cols()),
      cells_(signature.grid && layout_.paths > 1) {
  auto store = std::make_shared<Store>(
      Store{kernels::make_panel(single, count_, length_), Eigen::VectorXd::Zero(count_)});
  columns.visit([&](const auto& map) {
    std::visit([&](const auto& rows) { normalize(map, rows, store->norms); }, store->rows);
  });
  rows_ = &store->rows;
  norms_ = &store->norms;
  if (signature.paths != Signature().paths) {
    const Paths& paths = store->paths.emplace(std::visit(
        [&](const auto& rows) { return Paths(rows, store->norms, signature.paths); }, store->rows));
    if (paths.rows) rows_ = &*paths.rows;
    norms_ = &paths.norms;
  }
  store->likeness =
      std::visit([&](const auto& rows) { return Likeness(rows, *norms_, layout_); }, *rows_);
  store_ = std::move(store);
  kinship_ = receiver::kinship(*this);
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
  Matrix<Complex> rows(count_, length_);
  restore(rows.data());
  return {rows.transpose(), signature, single};
}

void Pilots::restore(Complex* rows) const {
  for (Index n = first_; n < first_ + count_; ++n, rows += length_) {
    Eigen::Map<Eigen::RowVectorXcd> row(rows, length_);
    std::visit([&](const auto& given) { row = given.matrix().row(n).template cast<Complex>(); },
               store_->rows);
    // At exactly its old norm, the pilot rounds to the same row again.
    row *= store_->norms[n] / row.norm();
  }
}

}  // namespace grantfree::receiver
