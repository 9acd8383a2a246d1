#include <random>
#include <stdexcept>
#include <vector>

#include "check.hpp"
#include "grantfree/model.hpp"
#include "receiver/selection/plan.hpp"

using namespace grantfree;
using namespace grantfree::receiver;

namespace {

Sizes isotropic(Index devices, Index length, Index antennas, double load) {
  return {.devices = devices,
          .pilot_length = length,
          .antennas = antennas,
          .rank = double(antennas),
          .load = load};
}

Plan plan(const Sizes& sizes, Algorithm algorithm = Algorithm::automatic) {
  ReceiverOptions options;
  options.algorithm = algorithm;
  return make_plan(sizes, options);
}

void amp_nominates_in_an_ordinary_cell() {
  const Plan found = plan(isotropic(2000, 150, 64, 0.6));
  const auto attempts = found.attempts();
  CHECK(attempts[0].algorithm == Algorithm::amp);
  CHECK(attempts[1].algorithm == Algorithm::ep && attempts[1].resumes && !attempts[1].always);
  CHECK(!found.ep_is_dear && !found.uses(Algorithm::covariance_ml));
}

void amp_is_skipped_where_it_would_fail() {
  Sizes sizes = isotropic(20'000, 2000, 16, 0.3);
  CHECK(plan(sizes).attempts()[0].algorithm == Algorithm::amp);
  sizes.coherent = true;
  CHECK(plan(sizes).attempts()[0].algorithm == Algorithm::ep);
  CHECK(plan(isotropic(200, 16, 4, 0.3)).attempts()[0].algorithm == Algorithm::ep);
  CHECK(plan(isotropic(1000, 50, 32, 2)).attempts()[0].algorithm == Algorithm::ep);
  CHECK(plan(isotropic(1000, 20, 4096, 5)).attempts()[0].algorithm == Algorithm::covariance_ml);
}

void amp_has_its_full_length_where_ep_is_dear() {
  const Sizes sizes = isotropic(10'000, 1160, 2, 0.9);
  CHECK(plan(sizes).ep_is_dear);
  CHECK(plan(sizes).attempts()[0].iterations ==
        plan(sizes, Algorithm::amp).attempts()[0].iterations);
}

void amp_goes_on_while_that_is_cheaper_than_ep() {
  Sizes layered = isotropic(800, 56, 8, 0.7);
  layered.layers = 8;
  CHECK(!plan(layered).ep_is_dear);
  CHECK(plan(layered).attempts()[0].iterations >
        2 * plan(isotropic(800, 56, 8, 0.7)).attempts()[0].iterations);
}

void every_size_has_a_sound_plan_or_is_refused() {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  const auto size = [&](double most) {
    return Index(std::pow(most, std::uniform_real_distribution()(random)));
  };
  for (int i = 0; i < 10'000; ++i) {
    Sizes sizes = isotropic(size(1e7), size(1e5), size(4096), size(100) / 10.0);
    sizes.layers = i % 2 == 0 ? 1 : sizes.antennas;
    sizes.coherent = i % 3 == 0;
    const bool fits =
        double(sizes.layers) * sizes.pilot_length * sizes.pilot_length <= limits::exact_covariance;
    const Plan automatic = plan(sizes);
    CHECK(automatic.count >= 1 && !automatic.attempts()[0].resumes);
    CHECK(fits || (automatic.count == 1 && automatic.uses(Algorithm::amp)));
    for (const Algorithm named : {Algorithm::amp, Algorithm::ep, Algorithm::covariance_ml}) {
      const bool possible = fits || named == Algorithm::amp;
      try {
        const Plan found = plan(sizes, named);
        CHECK(possible && found.count == 1 && found.uses(named));
      } catch (const std::invalid_argument&) {
        CHECK(!possible);
      }
    }
  }
}

}  // namespace

int main() {
  amp_nominates_in_an_ordinary_cell();
  amp_is_skipped_where_it_would_fail();
  amp_has_its_full_length_where_ep_is_dear();
  amp_goes_on_while_that_is_cheaper_than_ep();
  every_size_has_a_sound_plan_or_is_refused();
}
