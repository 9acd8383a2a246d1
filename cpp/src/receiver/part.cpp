#include "receiver/part.hpp"

namespace grantfree::receiver {

Part::Part(Context context, const Subspace& subspace, Index first_group, Index first_device)
    : pilots_(context.pilots),
      algebra_(context.variant, context.team),
      first_group_(first_group),
      first_device_(first_device),
      scale_(subspace.scale),
      projection_(subspace.projection.rows(), subspace.projection.cols()),
      embedding_(projection_.height(), projection_.width()),
      coordinates_(1, projection_.height()),
      channel_(1, projection_.width()),
      detector_(std::move(context), first_group) {
  projection_.matrix() = subspace.projection;
  embedding_.matrix() = subspace.embedding;
  if (projection_.height() > 0 || scale_ != 1) {
    own_slot_.emplace(subspace.prior.antennas, pilots_.length());
  }
}

void Part::project(const Slot& slot, Slot& projected) const {
  const Panel<double>& own = projected.received;
  if (projection_.height() > 0) {
    algebra_.multiply({own.height(), own.width(), projection_.width(), projection_, Form::plain,
                       slot.received, own});
  } else {
    own.flat() = slot.received.flat() / scale_;
  }
  projected.energy = own.flat().square().sum();
  projected.deadline = slot.deadline;
}

template <class Real>
void Part::detect(const Slot& slot, double unit, const DetectionBuffers<Real>& result) {
  const Index antennas = slot.received.height(), first = first_device_;
  const DetectionBuffers<Real> own{result.active + first,
                                   result.llr + first,
                                   result.probability + first,
                                   result.channels + first * antennas,
                                   result.posterior_mean + first * antennas,
                                   result.activity + first_group_};
  if (own_slot_) project(slot, *own_slot_);
  report_ = detector_.detect(own_slot_ ? *own_slot_ : slot,
                             {own.active, own.llr, own.probability, own.activity});
  for (std::complex<Real>* matrix : {own.channels, own.posterior_mean}) {
    std::fill_n(reinterpret_cast<Real*>(matrix), 2 * pilots_.devices() * antennas, Real(0));
  }
  if (const Estimator* estimator = detector_.estimator()) {
    estimator->channels().visit([&](const auto& channels) { write_channels(channels, unit, own); });
  }
}

template <class Real, class Channels>
void Part::write_channels(const Channels& channels, double unit,
                          const DetectionBuffers<Real>& result) {
  constexpr double negligible = 1e-12;
  const Index rank = channels.cols(),
              antennas = projection_.height() > 0 ? projection_.width() : rank;
  for (Index n = 0; n < channels.rows(); ++n) {
    if (!result.active[n] && result.probability[n] < negligible) continue;
    const double scale = unit * scale_ / pilots_.norm(n), weighted = scale * result.probability[n];
    const auto write = [&](const auto* row) {
      std::transform(row, row + antennas, result.posterior_mean + n * antennas,
                     [&](Complex value) { return std::complex<Real>(weighted * value); });
      if (!result.active[n]) return;
      std::transform(row, row + antennas, result.channels + n * antennas,
                     [&](Complex value) { return std::complex<Real>(scale * value); });
    };
    const auto* row = channels.data() + n * channels.rowStride();
    if (projection_.height() == 0) {
      write(row);
      continue;
    }
    std::copy_n(row, rank, coordinates_[0]);
    algebra_.multiply({1, antennas, rank, coordinates_, Form::plain, embedding_, channel_});
    write(channel_[0]);
  }
}

template void Part::detect(const Slot&, double, const DetectionBuffers<float>&);
template void Part::detect(const Slot&, double, const DetectionBuffers<double>&);

}  // namespace grantfree::receiver
