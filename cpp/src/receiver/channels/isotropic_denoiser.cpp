#include <cmath>

#include "receiver/channels/denoiser.hpp"

namespace grantfree::receiver {
namespace {

/// The effective noise is a scalar, and the coordinates are the antennas.
template <class Real>
class IsotropicDenoiser final : public Denoiser<Real> {
  using Denoiser<Real>::groups_, Denoiser<Real>::precision_trace_;

 public:
  IsotropicDenoiser(const Context& context, const ChannelPrior& prior)
      : algebra_(context.algebra<Real>()),
        antennas_(prior.antennas),
        length_(context.pilots.length()) {
    groups_.push_back({{0, Id(prior.gain.size())}, prior.columns(), antennas_});
  }

  GroupSums<Real> make_sums(Index) const override { return {{groups_[0].rank, length_}, {0, 0}}; }

  const Panel<Real>& start(Posterior& result) override {
    return std::get<Panel<Real>>(result.channels);
  }

  void finish(const ChannelPrior& prior, Posterior& result) override {
    const auto gain = prior.gain.array();
    result.variance = prior.weight.sum() * noise_ * gain / (gain + noise_);
    if (result.snr.size() > 0) result.snr = prior.gain / noise_;
  }

  double update_noise(std::span<const GroupSums<Real>> sums, double noise, double keep,
                      double) override {
    const double fresh = noise + (sums[0].variance + sums[0].dormant_power) / length_;
    const double change = std::abs(fresh / noise_ - 1);
    noise_ = (1 - keep) * fresh + keep * noise_;
    assume_noise(noise_);
    return change;
  }

  void assume_noise(double noise) override {
    precision_.fill(groups_[0].peak_precision = 1 / noise);
    precision_trace_ = groups_[0].visibility = antennas_ / noise;
  }

  void whiten(const Panel<Real>& residual, const Panel<Real>& step) override {
    algebra_.scale(precision_[0], residual, step);
  }

  void project(Index, const Panel<Real>& score, const Panel<Real>& projected) override {
    algebra_.scale(1, score, projected);
  }

  void subtract(Index, const Panel<Real>& signal, const Panel<Real>& residual) override {
    algebra_.add(residual, -1, signal, residual);
  }

  void denoise(Index, const ChannelPrior& prior, const Panel<Real>& centre,
               Tile<Real>& tile) override {
    const Index count = std::ssize(tile.devices);
    const Rows<Real> centred = tile.z.pick(tile.centred.places());
    prior.gather(tile.devices, tile.gain);
    algebra_.mix({.a = centred,
                  .b = centre.pick(tile.centred.devices()),
                  .b_weight = precision_.data(),
                  .out = centred});
    algebra_.mix({.a = tile.z.top(count), .energy = tile.energy.data()});
    algebra_.evidence({.count = count,
                       .modes = Real(antennas_),
                       .gain = tile.gain.data(),
                       .precision = precision_.data(),
                       .energy = tile.energy.data(),
                       .variance = tile.scale.data(),
                       .llr = tile.llr.data(),
                       .whitened_variance = tile.whitened_variance.data(),
                       .whitened_energy = tile.whitened_energy.data()});
  }

  void store(Index, const Panel<Real>& z, const Picked<Real>& some,
             const Panel<Real>& mean) const override {
    algebra_.mix({.a = z.pick(some.places()),
                  .a_weight = some.weights.data(),
                  .out = mean.pick(some.devices())});
  }

  void tally(Index, Tile<Real>& tile, GroupSums<Real>& sums) override {
    Real whitened = 0;
    for (Index k = 0; const Id i : tile.kept.places()) {
      whitened += tile.moments(i).spread(tile.kept.weights[k++]);
    }
    sums.variance += whitened / groups_[0].visibility;
  }

  void tally_outer(const Rows<Real>& rows, Real sign, GroupSums<Real>& sums) const override {
    const kernels::Table<Real>& table = algebra_;
    sums.variance +=
        sign * table.inner(rows.height * rows.stride, rows.data, rows.data) / antennas_;
  }

 private:
  Algebra<Real> algebra_;
  Index antennas_, length_;
  double noise_ = 1;
  PerTile<Real> precision_{};
};

}  // namespace

template <class Real>
std::unique_ptr<Denoiser<Real>> isotropic_denoiser(const Context& context,
                                                   const ChannelPrior& prior) {
  return std::make_unique<IsotropicDenoiser<Real>>(context, prior);
}

template std::unique_ptr<Denoiser<float>> isotropic_denoiser(const Context&, const ChannelPrior&);
template std::unique_ptr<Denoiser<double>> isotropic_denoiser(const Context&, const ChannelPrior&);

}  // namespace grantfree::receiver
