#include <algorithm>

#include "check.hpp"
#include "receiver/algorithms/screen.hpp"

using namespace grantfree;
using namespace grantfree::receiver;

namespace {

/// A hundred strong devices, then one that is 60 dB weaker.
struct Bench {
  static constexpr Id strong = 100, weak = strong;

  explicit Bench(bool enabled = true, Index antennas = 16)
      : prior(antennas, Eigen::VectorXd::Constant(strong + 1, 1e7), {strong + 1, {}}),
        screen(prior, 20, enabled) {
    prior.channels.gain[weak] = 10;
    prior.channels.add_group({0, strong + 1}, {});
    prior.activity.add_group({0, strong + 1}, 0.1);
    screen.add_group(prior.channels.groups[0], antennas);
    screen.reset(prior);
  }

  /// An iteration at this noise, in which device 0 alone shows any signal.
  std::vector<Id> iterate(double noise, double step, bool settled = false) {
    const double visibility = prior.antennas() / noise;
    const Eigen::VectorXd powers = screen.powers();
    screen.advance(step, visibility, settled, /*patience=*/2);
    const DeviceList visited = screen.select(0, visibility);
    double counted = screen.group(0).dormant_power;
    for (const Id n : visited) {
      counted += powers[n];
      const float energy = n == 0 ? 100 : 0;
      screen.report(screen.group(0), n, energy, energy, energy);
    }
    // Whoever is skipped counts as noise.
    CHECK(std::abs(counted - powers.sum()) <= 1e-12 * powers.sum());
    return {visited.begin(), visited.end()};
  }

  Prior prior;
  Screen screen;
};

void silent_devices_sleep_and_weak_ones_wake_as_the_noise_falls() {
  Bench bench;
  CHECK(bench.iterate(1e6, 1).size() == Bench::strong);
  CHECK(bench.iterate(1e4, 0.5) == std::vector<Id>{0});
  CHECK(bench.screen.awake(0) && !bench.screen.awake(1));
  CHECK(bench.iterate(1, 0.2) == (std::vector<Id>{0, Bench::weak}));
}

void a_run_may_end_only_soon_after_a_look_at_everyone() {
  Bench bench;
  bench.iterate(1e6, 1);
  CHECK(!bench.screen.fresh(0, 0.02));
  CHECK(bench.iterate(1e6, 0.01, /*settled=*/true).size() == Bench::strong + 1);
  CHECK(bench.screen.fresh(0.01, 0.02));
  bench.iterate(1e6, 0.5);
  CHECK(!bench.screen.fresh(0.01, 0.02));
}

void the_last_look_comes_when_the_next_step_will_be_small() {
  Bench bench;
  bench.iterate(1e6, 1);
  CHECK(bench.screen.ending(0.05, 0.1, 0.03));
  CHECK(!bench.screen.ending(0.05, 0.06, 0.03));
  CHECK(bench.screen.ending(0.02, 0.01, 0.03));
  CHECK(bench.screen.ending(0, 0, 0.03));
  bench.iterate(1e6, 0.05, /*settled=*/true);
  CHECK(!bench.screen.ending(0.025, 0.05, 0.03));
}

void a_choice_that_rests_is_not_counted_as_seen() {
  const Layout layout{.choices = 2};
  Prior prior(4, Eigen::VectorXd::Constant(2, 100), {2, layout});
  prior.channels.add_group({0, 2}, {});
  prior.activity.add_group({0, 2}, 0.5);
  Screen screen(prior, 20, true);
  screen.add_group(prior.channels.groups[0], 4);
  screen.reset(prior);
  const auto iterate = [&](bool ending) {
    std::vector<char> resting(2);
    screen.advance(0.5, 4, ending, /*patience=*/10);
    CHECK(screen.select(0, 4).size() == 2);
    screen.mark_resting(0, layout.paths, resting);
    screen.report(screen.group(0), 0, 100, 100, 100);
    screen.report(screen.group(0), 1, 0, 0, 0);
    return resting;
  };
  CHECK(iterate(false) == (std::vector<char>{0, 0}));
  CHECK(iterate(false) == (std::vector<char>{0, 1}));
  CHECK(!screen.fresh(0, 0.03));
  CHECK(iterate(true) == (std::vector<char>{0, 0}));
  CHECK(screen.fresh(0, 0.03));
}

void a_stall_brings_looks_at_everyone() {
  for (const Index antennas : {1, 16}) {
    Bench bench(true, antennas);
    int looks = 0;
    for (int i = 0; i < 13; ++i) looks += bench.iterate(1e6, 0.5).size() == Bench::strong + 1;
    CHECK(looks == (antennas == 1 ? 11 : 4));
  }
}

void without_screening_everyone_is_visited() {
  Bench bench(false);
  for (const double noise : {1e6, 1e3, 1.0}) {
    CHECK(bench.iterate(noise, 1).size() == Bench::strong + 1);
  }
  CHECK(bench.screen.awake(1));
}

}  // namespace

int main() {
  silent_devices_sleep_and_weak_ones_wake_as_the_noise_falls();
  a_run_may_end_only_soon_after_a_look_at_everyone();
  the_last_look_comes_when_the_next_step_will_be_small();
  a_choice_that_rests_is_not_counted_as_seen();
  a_stall_brings_looks_at_everyone();
  without_screening_everyone_is_visited();
}
