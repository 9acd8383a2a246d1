#include "receiver/algorithms/screen.hpp"

#include <cmath>

namespace grantfree::receiver {

using namespace tuning::screen;

Screen::Screen(const Prior& prior, Index pilot_length, bool enabled)
    : antennas_(prior.antennas()),
      length_(pilot_length),
      width_(prior.layout().width()),
      enabled_(enabled),
      power_(prior.devices()),
      risk_(prior.devices()),
      due_(prior.devices()),
      selected_(prior.devices()) {}

void Screen::add_group(DeviceSpan devices, Index rank) {
  const double modes = std::min(double(antennas_) / power_.size(), double(rank) / devices.count);
  groups_.push_back({devices, length_ * modes});
}

void Screen::reset(const Prior& prior, double most_power) {
  prior.mean_power(power_);
  risk_ = power_.cast<float>();
  if (const double total = power_.sum(); enabled_ && total > most_power) {
    power_ *= most_power / total;
  }
  due_.setZero();
  run_ = {};
}

void Screen::resume(const ChannelPrior& prior, const Eigen::VectorXd& power,
                    const Eigen::VectorXd& plausibility) {
  prior.weigh(plausibility.head(power.size()).array(), power_);
  risk_ = power_.cwiseMax(power).cast<float>();
  power_ = power;
  due_.setZero();
  run_ = {.precision = std::numeric_limits<double>::infinity(), .drift = 0};
}

void Screen::advance(double step, double precision, bool settled, int patience) {
  // A look at everyone may wake devices, so the step after it is a new start.
  if (run_.settled || step < step_progress * run_.best_step ||
      precision > noise_progress * run_.best_precision) {
    run_.best_step = step;
    run_.best_precision = precision;
    run_.idle = 0;
  } else {
    ++run_.idle;
  }
  const bool stalled = run_.idle >= patience && step > stalled_step;
  run_.suspended = !enabled_ || (stalled && antennas_ < tuning::many_antennas);
  const int period = stalled ? look_period : look_period * patience;
  run_.everyone = settled || run_.suspended || (run_.idle > 0 && run_.idle % period == 0);
  run_.settled = settled;
  run_.pace = std::clamp(1 - run_.precision / precision, 0.0, most_pace);
  run_.precision = precision;
  run_.age = std::min(run_.age * std::pow(ageing, 1.0 / patience), most_age);
  run_.drift = drift() + std::max(step, run_.pace);
  run_.visited = 0;
}

DeviceList Screen::select(Index g, double visibility, DeviceSpan part) {
  GroupScreen& group = groups_[g];
  const double now = visibility * run_.age, pace = run_.pace;
  group.clock = run_.everyone ? std::numeric_limits<float>::infinity() : now;
  group.next_due = rest * now;
  group.unit = std::min(1 / visibility, most_unit);
  group.least_energy =
      run_.suspended ? 0 : (awake_energy + awake_energy_by_pace * pace * pace * pace) * group.share;
  group.least_power =
      run_.everyone ? 0 : (waking_power + waking_power_by_pace * pace) * group.share * group.unit;

  Id* const selected = selected_.data() + part.first;
  size_t count = 0;
  // Without branches, which could not be predicted.
  const auto gather = [&, group](auto width) {
    for (Id first = part.first, end = part.end(); first < end; first += width) {
      int visit = 0;
      for (Id i = 0; i < width; ++i) {
        visit |= int(due(group, first + i));
        selected[count + i] = first + i;
      }
      count += size_t(visit) * width;
    }
  };
  width_ == 1 ? gather(std::integral_constant<Id, 1>()) : gather(width_);
  // Their visits will report new powers.
  for (const Id n : std::span(selected, count)) power_[n] = 0;
  group.dormant_power = part.of(power_).sum();
  group.all = Id(count) == part.count;
  run_.visited += Index(count);
  return group.selected = {selected, count};
}

void Screen::mark_resting(Index g, Id paths, std::span<char> resting) {
  const GroupScreen& group = groups_[g];
  const auto wanted = [&](Id n) { return due_[n] == 0 || due(group, n); };
  const auto mark = [&](DeviceList choice) {
    const bool rests = std::ranges::none_of(choice, wanted);
    std::ranges::fill(resting.subspan(choice[0], paths), rests);
    run_.visited -= rests ? paths : 0;
  };
  for_each_tile(group.selected, mark, paths);
}

}  // namespace grantfree::receiver
