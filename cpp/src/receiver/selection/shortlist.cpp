#include "receiver/selection/shortlist.hpp"

#include "receiver/pilots/span.hpp"

namespace grantfree::receiver {
namespace {

Prior among(const Prior& whole, DeviceList devices, const Eigen::VectorXd& background) {
  Prior prior = whole.part(devices);
  prior.noise_is_stated = false;
  if (prior.channels.network) {
    prior.background += background;
  } else {
    prior.noise += background.mean();
  }
  return prior;
}

}  // namespace

Shortlist::Shortlist(const Context& whole, const Slot& slot, const Prior& stated,
                     std::vector<Id> listed, const Eigen::VectorXd& background, bool narrowed)
    : devices(std::move(listed)),
      slot_(&slot),
      prior(among(stated, devices, background)),
      context{narrowed ? narrow(whole) : whole.pilots.part(devices), whole.options, whole.variant,
              whole.team},
      layers(prior.channels),
      posterior(context, prior),
      selector_(context, prior, layers) {}

Pilots Shortlist::narrow(const Context& whole) {
  const Algebra<double> algebra = whole.algebra<double>();
  Span<double> span = find_span<double>(algebra, whole.pilots, devices, prior.channels.peaks());
  const Panel<double>& received =
      narrowed_.emplace(slot_->received.height(), span.basis.height()).received;
  algebra.dots({.a = slot_->received, .b = span.basis, .c = received});
  received.matrix() = received.matrix().conjugate();
  narrowed_->energy = received.flat().square().sum();
  slot_ = &*narrowed_;
  return whole.pilots.part(devices, std::move(span.coefficients));
}

void Shortlist::solve(Effort& effort) {
  selector_.begin(*slot_, prior, effort, posterior);
  selector_.improve(*slot_, prior, effort, posterior);
}

void Shortlist::write(const Budget& budget, Posterior& whole) {
  Review(context, prior, layers, selector_.plan()).apply(*slot_, prior, budget, posterior);
  const bool tested = whole.tested_llr.size() > 0;
  if (tested) selector_.calibrate(*slot_, prior, budget, posterior);
  for (Id i = 0; const Id n : devices) {
    whole.llr[n] = posterior.llr[i];
    whole.variance[n] = posterior.variance[i];
    std::visit([&](const auto& rows) { whole.set_channel(n, rows[i]); }, posterior.channels);
    if (tested) {
      whole.tested_llr[n] = posterior.tested_llr[i];
      whole.snr.row(n) = posterior.snr.row(i);
    }
    ++i;
  }
}

}  // namespace grantfree::receiver
