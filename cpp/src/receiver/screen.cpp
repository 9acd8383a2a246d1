#include "receiver/screen.hpp"

#include <cmath>

namespace grantfree::receiver {

Screen::Range::Range(Index first, Index count, Index rank, const Context& context)
    : first(first),
      count(count),
      share(context.pilots.length() *
            std::min(double(context.prior.antennas) / context.prior.devices(), double(rank) / count)) {}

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
  best_precision_ = idle_ = 0;
  drift_ = std::numeric_limits<double>::infinity();
}

void Screen::select(Range& range, int iteration, bool everyone) {
  // The clock also runs while the noise stands still, so that doubtful devices get another look.
  range.clock = range.visibility * std::pow(KNOB("G", 1.15), std::min(iteration, 200));
  everyone = everyone || !enabled_;
  const float least_power = everyone ? 0 : std::min(KNOB("A", 0.3) * range.share / range.visibility, 1e38);
  const float clock = everyone ? std::numeric_limits<float>::infinity() : range.clock;

  Id* const selected = selected_.data() + range.first;
  size_t count = 0;
  double dormant_power = 0;
  for (Index n = range.first; n < range.first + range.count; ++n) {
    const bool visit = (risk_[n] >= least_power) & (due_[n] <= clock);
    selected[count] = n;
    count += visit;
    dormant_power += power_[n] * float(!visit);
  }
  range.selected = {selected, count};
  range.dormant_power = dormant_power;
}

}  // namespace grantfree::receiver
