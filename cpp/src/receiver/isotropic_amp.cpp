#include <cmath>

#include "receiver/amp.hpp"

namespace grantfree::receiver {
namespace {

/// All devices are one family, and the effective noise is a scalar.
template <class Real>
class IsotropicAmp final : public Amp<Real> {
  using Base = Amp<Real>;
  using Base::algebra_, Base::families_, Base::context_, Base::mean_;

 public:
  explicit IsotropicAmp(const Context& context) : Base(context, context.prior.antennas) {
    families_.emplace_back(0, context.prior.devices(), context.prior.antennas, *this);
  }

  ConstMatrixRef channels() const override { return mean_.matrix(); }
  void mode_snr(Index n, double* snr) override { *snr = context_.prior.gain[n] / noise_; }

 private:
  void subtract_signals(const Panel<Real>& residual) override {
    algebra_.add(residual, -1, families_[0].sums[0].signal, residual);
  }

  double update_noise(double noise, double keep, double) override {
    auto& all = families_[0];
    const double fresh =
        noise + (all.sums[0].variance + all.sums[0].dormant_power) / context_.pilots.length();
    const double change = std::abs(fresh / noise_ - 1);
    noise_ = (1 - keep) * fresh + keep * noise_;
    precision_.fill(1 / noise_);
    this->precision_trace_ = all.visibility = all.rank / noise_;
    return change;
  }

  void whiten(const Panel<Real>& residual, const Panel<Real>& step) override {
    step.flat() = precision_[0] * residual.flat();
  }

  void project(const Panel<Real>& score) override {
    families_[0].filter.signals().flat() = score.flat();
  }

  void denoise(Index, typename Base::Tile& tile) override {
    const Index count = std::ssize(tile.devices), antennas = mean_.width();
    typename Base::Tile::Scalars energy{}, variance;
    algebra_.mix({count, antennas, tile.z, nullptr, this->centre_.pick(tile.devices.data()),
                  precision_.data(), tile.z, energy.data()});
    algebra_.evidence({count, Real(antennas), tile.gain.data(), precision_.data(), energy.data(),
                       variance.data(), tile.llr.data()});
    algebra_.mix({.rows = count,
                  .width = antennas,
                  .a = tile.z,
                  .a_weight = variance.data(),
                  .out = mean_.pick(tile.devices.data())});
    for (Index i = 0; i < count; ++i) {
      const Real wiener = precision_[i] * variance[i];
      tile.whitened_variance[i] = Real(antennas) * wiener;
      tile.whitened_energy[i] = wiener * (variance[i] * energy[i]);
    }
  }

  Rows<Real> kept_means(const typename Base::Tile& tile) const override {
    return mean_.pick(tile.kept_device.data());
  }

  void tally(Index, typename Base::Tile& tile, typename Base::Family::Sums& sums) override {
    Real whitened = 0;
    for (Index k = 0; k < tile.kept; ++k) {
      const Real p = tile.kept_probability[k];
      const Id i = tile.kept_place[k];
      whitened += p * (tile.whitened_variance[i] + (1 - p) * tile.whitened_energy[i]);
    }
    sums.variance += whitened / families_[0].visibility;
  }

  double noise_ = 1;
  typename Base::Tile::Scalars precision_{};
};

}  // namespace

std::unique_ptr<Estimator> make_isotropic_amp(const Context& context) {
  if (context.pilots.single()) return std::make_unique<IsotropicAmp<float>>(context);
  return std::make_unique<IsotropicAmp<double>>(context);
}

}  // namespace grantfree::receiver
