#include "receiver/gaussian/support_likelihood.hpp"

#include <limits>

namespace grantfree::receiver {
namespace {

/// 1 + change * precision, which rounding must not take to zero when a strong device leaves.
double growth(double change, double precision) {
  return std::max(1 + change * precision, std::numeric_limits<double>::epsilon());
}

/// Re conj(a) b
double inner(Complex a, Complex b) { return a.real() * b.real() + a.imag() * b.imag(); }

}  // namespace

SupportLikelihood::SupportLikelihood(const Context& context, Index antennas)
    : active(context.pilots.devices()),
      algebra_(context.algebra<double>()),
      antennas_(antennas),
      pilots_(context.pilots.length(), active.size()),
      covariance_(pilots_.height(), pilots_.height()),
      factor_(pilots_.height()),
      gram_(pilots_.height(), pilots_.height()),
      inverse_(pilots_.height(), pilots_.height()),
      half_(pilots_.height(), pilots_.height()),
      weighted_(pilots_.height(), pilots_.height()),
      pilot_(1, pilots_.height()),
      filters_(2, pilots_.height()),
      overlaps_(2, active.size()) {
  gain_ = precision_ = energy_ = next_precision_ = next_energy_ = ratios_ = unused_ =
      Eigen::VectorXd::Zero(kernels::padded<double>(active.size()));
  for (Id n = 0; n < active.size(); ++n) {
    context.pilots.copy(n, filters_[0]);
    pilots_.matrix().col(n) = filters_.matrix().row(0).transpose();
  }
}

void SupportLikelihood::start(const Slot& slot, const Prior& prior) {
  noise_ = prior.noise;
  gain_.head(active.size()) = prior.channels.gain;
  algebra_.multiply({.a = slot.received, .form = Form::adjoint, .b = slot.received, .c = gram_});
  gram_.matrix() = gram_.matrix().conjugate();
}

void SupportLikelihood::refresh() {
  covariance_.setZero();
  covariance_.diagonal().setConstant(noise_);
  for (Id n = 0; n < active.size(); ++n) {
    if (!active[n]) continue;
    const auto pilot = pilots_.matrix().col(n);
    for (Index t = 0; t < pilot.size(); ++t) {
      covariance_.col(t) += gain_[n] * std::conj(pilot[t]) * pilot;
    }
  }
  factor_.compute(covariance_);
  factor_.solveInPlace(covariance_.setIdentity());
  inverse_.matrix() = covariance_;
  algebra_.multiply({.a = inverse_, .b = gram_, .c = half_});
  algebra_.multiply({.a = half_, .b = inverse_, .c = weighted_});

  precision_.setZero();
  energy_.setZero();
  for (Index t = 0; t < pilots_.height(); ++t) {
    filters_.matrix() << inverse_.matrix().row(t), weighted_.matrix().row(t);
    algebra_.multiply({.a = filters_, .b = pilots_, .c = overlaps_});
    const Complex *pilot = pilots_[t], *first = overlaps_[0], *second = overlaps_[1];
    for (Index n = 0; n < active.size(); ++n) {
      precision_[n] += inner(pilot[n], first[n]);
      energy_[n] += inner(pilot[n], second[n]);
    }
  }
}

void SupportLikelihood::filter(Id n) {
  pilot_.matrix() = pilots_.matrix().col(n).adjoint();
  algebra_.multiply({.a = pilot_, .b = inverse_, .c = filters_.slice(0, 1)});
  algebra_.multiply({.a = pilot_, .b = weighted_, .c = filters_.slice(1, 1)});
}

double SupportLikelihood::preview(Id n) {
  filter(n);
  algebra_.multiply({.a = filters_, .b = pilots_, .c = overlaps_});
  const double change = active[n] ? -gain_[n] : gain_[n];
  const double scale = -change / growth(change, precision_[n]), own = scale * energy_[n];
  const Complex *first = overlaps_[0], *second = overlaps_[1];
  for (Index m = 0; m < active.size(); ++m) {
    const double overlap = scale * inner(first[m], first[m]);
    next_precision_[m] = precision_[m] + overlap;
    next_energy_[m] = energy_[m] + 2 * scale * inner(first[m], second[m]) + own * overlap;
  }
  return scale;
}

void SupportLikelihood::toggle(Id n) {
  const double scale = preview(n);
  auto first = filters_.matrix().row(0), second = filters_.matrix().row(1);
  second += scale * energy_[n] / 2 * first;
  for (Index t = 0; t < first.size(); ++t) {
    const Complex by_first = scale * std::conj(first[t]), by_second = scale * std::conj(second[t]);
    inverse_.matrix().row(t) += by_first * first;
    weighted_.matrix().row(t) += by_first * second + by_second * first;
  }
  precision_.swap(next_precision_);
  energy_.swap(next_energy_);
  active[n] = !active[n];
}

double SupportLikelihood::ratio(Id n) const {
  // Taking the device out of K divides f^H K^-1 by this.
  const double without = active[n] ? growth(-gain_[n], precision_[n]) : 1;
  return gaussian_llr(gain_[n], precision_[n] / without, energy_[n] / (without * without),
                      antennas_);
}

const Eigen::VectorXd& SupportLikelihood::ratios_without(Id absent) {
  preview(absent);
  algebra_.evidence({.count = active.size(),
                     .modes = antennas_,
                     .gain = gain_.data(),
                     .precision = next_precision_.data(),
                     .energy = next_energy_.data(),
                     .variance = unused_.data(),
                     .llr = ratios_.data(),
                     .whitened_variance = unused_.data(),
                     .whitened_energy = unused_.data()});
  return ratios_;
}

double SupportLikelihood::add_estimator(Id n, Complex* row) {
  filter(n);
  Eigen::RowVectorXcd::Map(row, filters_.width()) += gain_[n] * filters_.matrix().row(0);
  return gain_[n] * (growth(-gain_[n], precision_[n]) + gain_[n] * energy_[n] / antennas_);
}

}  // namespace grantfree::receiver
