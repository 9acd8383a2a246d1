#include "receiver/selection/plan.hpp"

#include "grantfree/model.hpp"
#include "model/require.hpp"
#include "receiver/tuning.hpp"

namespace grantfree::receiver {

using namespace tuning::plan;

Plan make_plan(const Sizes& sizes, const ReceiverOptions& options) {
  const Algorithm algorithm = options.algorithm;
  const Index length = sizes.pilot_length;
  const bool fits = double(sizes.layers) * length * length <= limits::exact_covariance;
  const bool exact = algorithm == Algorithm::ep || algorithm == Algorithm::covariance_ml;
  require(fits || !exact, "algorithm '", name(algorithm), "' needs ", sizes.layers,
          " covariances of ", length, " x ", length, " pilot symbols; the limit is ",
          limits::exact_covariance, " elements in all");

  Plan plan;
  const double ep_work = (double(sizes.layers) * length + sizes.modes) * length * length;
  const bool helps = algorithm == Algorithm::automatic || !options.false_alarm.empty();
  plan.affords_exact = exact || (helps && fits && ep_work < most_work);
  plan.ep_is_cheap =
      fits && ep_work < cheap_work &&
      length <= std::max(cheap_length, cheap_length_per_antenna * sizes.antennas / sizes.layers);
  plan.ep_is_better = plan.ep_is_cheap && sizes.layer_loss < tuning::layers::lossy;

  const Attempt ep{Algorithm::ep, exact_iterations, ep_dampings[0]};
  if (exact) {
    plan.add({algorithm, exact_iterations, ep.damping});
    return plan;
  }
  if (algorithm == Algorithm::amp || !plan.affords_exact) {
    plan.add({Algorithm::amp, amp_iterations});
    return plan;
  }
  const bool reliable = plan.ep_is_better && sizes.antennas >= tuning::many_antennas;
  const bool small = sizes.layers == 1 && length <= small_length;
  const Attempt amp{Algorithm::amp, reliable ? exact_iterations : amp_iterations};
  const bool amp_would_fail = reliable && small && sizes.audible > overload * length;
  plan.add(amp_would_fail ? ep : amp);
  plan.add(amp_would_fail ? amp : ep);
  for (size_t i = 1; small && i < ep_dampings.size(); ++i)
    plan.add({Algorithm::ep, exact_iterations, ep_dampings[i]});
  return plan;
}

}  // namespace grantfree::receiver
