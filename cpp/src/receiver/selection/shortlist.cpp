#include "receiver/selection/shortlist.hpp"

#include "receiver/pilots/span.hpp"

namespace grantfree::receiver {
namespace {

Prior among(const Prior& whole, DeviceList devices, double expected,
            const Eigen::VectorXd& background) {
  Prior prior = whole.part(devices, expected);
  prior.noise_is_stated = false;
  if (prior.channels.network) {
    prior.background += background;
  } else {
    prior.noise += background.mean();
  }
  return prior;
}

Slot copy_of(const Slot& slot) {
  Slot copy(slot.received.height(), slot.received.width());
  copy.received.flat() = slot.received.flat();
  copy.energy = slot.energy;
  return copy;
}

}  // namespace

Shortlist::Shortlist(const Context& whole, const Slot& received, const Prior& stated,
                     std::vector<Id> listed, double expected, const Eigen::VectorXd& background,
                     bool narrowed)
    : devices(std::move(listed)),
      prior(among(stated, devices, expected, background)),
      slot(copy_of(received)),
      context{narrowed ? narrow(whole) : whole.pilots.part(devices), whole.options, whole.variant,
              whole.team},
      layers(prior.channels),
      posterior(context, prior),
      selector_(context, prior, layers) {}

Pilots Shortlist::narrow(const Context& whole) {
  const Algebra<double> algebra = whole.algebra<double>();
  Span<double> span = find_span<double>(algebra, whole.pilots, devices, prior.channels.peaks());
  Slot within(slot.received.height(), span.basis.height());
  algebra.dots({.a = slot.received, .b = span.basis, .c = within.received});
  within.received.matrix() = within.received.matrix().conjugate();
  within.energy = within.received.flat().square().sum();
  slot = std::move(within);
  return whole.pilots.part(devices, std::move(span.coefficients));
}

void Shortlist::solve(Effort& effort) {
  selector_.begin(slot, prior, effort, posterior);
  selector_.improve(slot, prior, effort, posterior);
}

void Shortlist::write(const Budget& budget, Posterior& whole) {
  Review(context, prior, layers, selector_.plan())
      .apply(slot, prior, budget, context.options.algorithm == Algorithm::automatic, posterior);
  const bool tested = whole.tested_llr.size() > 0;
  if (tested) selector_.calibrate(slot, prior, budget, posterior);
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
