#include "receiver/selection/plan.hpp"

#include <algorithm>

#include "grantfree/model.hpp"
#include "model/require.hpp"
#include "receiver/tuning.hpp"

namespace grantfree::receiver {

using namespace tuning::plan;

bool Plan::uses(Algorithm algorithm) const {
  return (nominates && algorithm == Algorithm::amp) ||
         std::ranges::count(attempts(), algorithm, &Attempt::algorithm) > 0;
}

Plan make_plan(const Sizes& sizes, const ReceiverOptions& options) {
  Plan plan;
  if (sizes.fourier) {
    plan.add({Algorithm::amp, amp_iterations});
    return plan;
  }
  const Algorithm algorithm = options.algorithm;
  const Index length = sizes.pilot_length;
  const bool fits = double(sizes.layers) * length * length <= limits::exact_covariance;
  const bool exact = algorithm == Algorithm::ep || algorithm == Algorithm::covariance_ml;
  require(fits || !exact, "algorithm '", name(algorithm), "' needs ", sizes.layers,
          " covariances of ", length, " x ", length, " pilot symbols; the limit is ",
          limits::exact_covariance, " elements in all");

  const bool network = sizes.links > 0;
  const double width = double(sizes.antennas) / sizes.layers;
  const double modes = network ? sizes.links * width : sizes.devices * sizes.rank;
  const double amp_work =
      tuning::work::amp_sweep(modes * length, network ? sizes.links : sizes.devices, length,
                              sizes.antennas, network ? 1 : sizes.layers);
  // The more the noise levels scatter, the more EP gains over AMP.
  const Index scattering = sizes.spread * sizes.antennas;
  const double dear = sizes.layers > 1
                          ? dear_with_layers
                          : std::clamp(dear_per_antenna * scattering, least_dear, most_dear);
  plan.ep_work = 2 * modes / width * tuning::work::site(length, width) +
                 tuning::ep::most_blocks * sizes.layers * tuning::work::factor(length, width);
  plan.affords_exact = exact || (fits && plan.ep_work < most_work);
  plan.ep_is_dear = plan.ep_work > dear * amp_work;
  plan.ep_sees_more = !plan.ep_is_dear || scattering > few_antennas;
  plan.own_covariances =
      !network && sizes.layers > 1 && sizes.devices < shared_covariance * sizes.groups;

  plan.nominates = exact && plan.ep_work > nominating_work && !sizes.coherent &&
                   sizes.load < overload && options.screening && options.known_gains &&
                   !options.max_iterations;

  const Attempt amp{Algorithm::amp, amp_iterations}, ml{Algorithm::covariance_ml, ml_iterations};
  if (algorithm != Algorithm::automatic || !plan.affords_exact) {
    plan.add(!exact ? amp : algorithm == Algorithm::ep ? plain_ep : ml);
    return plan;
  }

  const Attempt brief_amp{Algorithm::amp, brief_iterations};
  const bool frail = sizes.spread > 1 && sizes.antennas <= few_antennas;
  const bool overloaded =
      !network && sizes.load > (frail ? real_overload : overload) && !plan.ep_is_dear;
  if (overloaded && sizes.layers == 1 && sizes.antennas > length &&
      sizes.antennas * std::max(sizes.load, 1.0) >= ml_antennas_per_symbol * length) {
    plan.add(ml);
    plan.add(plain_ep.resuming().regardless());
    return plan;
  }
  const double group_work =
      sizes.groups * tuning::work::amp_group(sizes.rank, length, sizes.antennas);
  const bool few = sizes.senders <= few_senders && plan.ep_work < little_work;
  if (network ? sizes.coherent || few || length < network_amp_length
              : few || (plan.own_covariances && amp_sweeps_per_ep * group_work > plan.ep_work)) {
    plan.add(network && sizes.coherent ? Attempt{Algorithm::ep, ep_iterations, reuse_damping}
                                       : plain_ep);
  } else if (overloaded || sizes.coherent ||
             length <= (plan.ep_is_dear ? tuning::short_pilots : cramped_pilots)) {
    plan.add(plain_ep);
    if (sizes.layers > 1) plan.add(brief_amp.regardless());
    if (sizes.layers == 1 && sizes.antennas < tuning::many_antennas) plan.add(brief_amp);
  } else {
    const double patience =
        plan.ep_is_dear ? amp_iterations : waiting_sweeps * plan.ep_work / amp_work;
    plan.add({Algorithm::amp, int(std::clamp<double>(patience, brief_iterations, amp_iterations))});
    plan.add(plain_ep.resuming());
    plan.add(plain_ep);
  }
  for (const double damping : std::span(ep_dampings).subspan(1)) {
    plan.add({Algorithm::ep, ep_iterations, damping});
  }
  return plan;
}

}  // namespace grantfree::receiver
