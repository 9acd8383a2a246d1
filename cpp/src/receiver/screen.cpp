#include "receiver/screen.hpp"

#include <cmath>

namespace grantfree::receiver {

Screen::Range::Range(Index first, Index count, Index rank, const Context& context)
    : first(first),
      count(count),
      share(context.pilots.length() *
            std::min(double(context.prior.antennas) / context.prior.devices(),
                     double(rank) / count)) {}

Screen::Screen(const Context& context)
    : prior_(context.prior),
      enabled_(context.options.screening),
      power_(prior_.devices()),
      risk_(prior_.devices()),
      due_(prior_.devices()),
      selected_(prior_.devices()) {}

void Screen::reset() {
  for (const Population& group : prior_.groups) {
    for (Index n = group.first; n < group.first + group.count; ++n) {
      risk_[n] = power_[n] = group.activity * prior_.gain[n];
    }
  }
  std::fill(due_.begin(), due_.end(), 0.0F);
  run_ = {};
  drift_ = std::numeric_limits<double>::infinity();
}

void Screen::advance(double step, double precision, bool settled, int patience) {
  // A look at everyone may wake devices, so the step after it is a new start.
  if (run_.settled || step < 0.7 * run_.best_step || precision > 1.2 * run_.best_precision) {
    run_.best_step = step;
    run_.best_precision = precision;
    run_.idle = 0;
  } else {
    ++run_.idle;
  }
  // Small steps are the slow end of a run that has found its devices; a look now and then will do.
  run_.stalled = run_.idle >= patience && step > 0.06;
  run_.suspended = !enabled_ || (run_.stalled && prior_.antennas < many_antennas);
  const int period = run_.stalled ? 3 : 3 * patience;
  run_.everyone = settled || run_.suspended || (run_.idle > 0 && run_.idle % period == 0);
  run_.settled = settled;
  run_.pace = std::clamp(1 - run_.precision / precision, 0.0, 0.5);
  run_.precision = precision;
  run_.age = std::min(run_.age * std::pow(1.15, 4.0 / patience), 1e12);
  run_.visited = 0;
  drift_ += step;
}

void Screen::select(Range& range) {
  // The clock also runs while the noise stands still, so that doubtful devices get another look.
  const double now = range.visibility * run_.age, pace = run_.pace;
  const float clock = run_.everyone ? std::numeric_limits<float>::infinity() : now;
  range.next_due = 3 * now;
  range.unit = std::min(1 / range.visibility, 1e30);
  // As shares of the noise, these bound what dormant devices leave unexplained. They are small
  // because, near a threshold with few antennas, a little more noise loses whole slots.
  range.least_energy = run_.suspended ? 0 : (1e-4 + 0.1 * pace * pace * pace) * range.share;
  const float least_power = run_.everyone ? 0 : (0.02 + 1.5 * pace) * range.share * range.unit;

  Id* const selected = selected_.data() + range.first;
  size_t count = 0;
  double dormant_power = 0;
  for (Index n = range.first; n < range.first + range.count; ++n) {
    // Without a branch, which could not be predicted.
    const int visit = int(risk_[n] >= least_power) & int(due_[n] <= clock);
    selected[count] = n;
    count += visit;
    dormant_power += power_[n] * double(!visit);
  }
  range.selected = {selected, count};
  range.dormant_power = dormant_power;
  run_.visited += std::ssize(range.selected);
  if (run_.visited == prior_.devices()) drift_ = 0;
}

}  // namespace grantfree::receiver
