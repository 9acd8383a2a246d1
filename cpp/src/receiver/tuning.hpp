#pragma once

#include <array>

#include "grantfree/types.hpp"

// Every constant of the receiver that is a choice rather than a formula, with its reason.
// docs/algorithms.md has the equations in which they stand.

namespace grantfree::receiver::tuning {

/// Devices are handled this many at a time, while their pilots are in the cache.
inline constexpr Index tile_size = 48;
/// With fewer antennas than this, runs near a threshold are chaotic, and AMP is steadier than EP.
inline constexpr Index many_antennas = 8;
/// The widest dynamic range at which the rounding of Y - F X in single precision is negligible.
inline constexpr double single_range = 3e8;
/// A block may be this far above the largest SNR of a model, as an unlucky draw of one can be.
inline constexpr double received_margin = 1e3;
/// Channels in single precision need their unit in this range, to leave room for the SNR.
inline constexpr double least_single_unit = 1e-30, most_single_unit = 1e25;
/// Below this probability, a device's posterior mean is lost in the rounding of the others'.
inline constexpr double least_reported = 1e-12;
/// Below this probability, a device adds too little to a sum over active ones to be worth its cost.
inline constexpr double least_probability = 0.01;

/// A mode of a covariance is left out if it is this far below both the strongest mode and, at the
/// strongest signal, the noise. It then costs less than 0.01 dB.
inline constexpr double mode_below_channel = 1e-4, mode_below_noise = 1e-3;
/// A learnt noise may fall below the stated one, so modes are kept for this much more SNR.
inline constexpr double learning_headroom = 100;

/// The bound for known activity is a reference, so it keeps nearly all modes and runs to the end.
namespace bound {
inline constexpr double headroom = 1e6, tolerance = 1e-5;
inline constexpr int iterations = 100'000;
}  // namespace bound

namespace amp {
/// Of a step, relative to the noise. Halving it gains a few hundredths of a decibel.
inline constexpr double usual_tolerance = 0.02;
/// The rounding of Y - F X must stay this far below the tolerance, or a run would never settle.
inline constexpr double rounding_margin = 4;
/// The shares of the old state to keep. Less oscillates even in easy slots, and more only crawls.
inline constexpr double least_damping = 0.15, most_damping = 0.9;
/// A stalled run is often in a slow cycle, which the cosine between residuals does not show.
inline constexpr double stalled_damping = 0.3;
/// Residuals conflict below this cosine, beyond the chance of small blocks, and fully this far on.
inline constexpr double conflict_begins = -0.1, conflict_range = 0.5;
/// Damping rises fast and decays slowly, since oscillation costs far more than caution.
inline constexpr double damping_rise = 0.3, damping_decay = 0.98;
/// Iterations without progress that count as a stall.
inline constexpr int patience = 4;
/// No run comes back from a residual of this many times the energy of the slot.
inline constexpr double blow_up = 1e4;
/// A run that ends with this many times the energy of the slot is worse than the prior.
inline constexpr double useless_residual = 2;
/// The modes may lag behind the noise by so many tolerances, or by this share of the last step:
/// an error below the step's own is not worth an eigenproblem.
inline constexpr double least_slack = 2, slack_per_step = 0.5;
/// AMP gives all devices the same noise, while their own stray from it by about 1 / sqrt(T). With
/// many modes that makes it too sure of itself to screen on, so negative ratios are first divided
/// by 1 + tempering * rank / T.
inline constexpr Index tempering = 7;
}  // namespace amp

namespace screen {
/// The whitened energy that keeps a device awake, and the power that wakes it, over its even share
/// of the noise. They bound what dormant devices leave unexplained, and are small because, near a
/// threshold with few antennas, a little more noise loses whole slots.
inline constexpr double awake_energy = 1e-4, waking_power = 0.02;
/// While the noise falls fast, far more is negligible: these times the pace, cubed for the first.
inline constexpr double awake_energy_by_pace = 0.1, waking_power_by_pace = 1.5;
/// A fall of the noise by more than this share in one iteration counts as no faster.
inline constexpr double most_pace = 0.5;
/// A dormant device rests until the noise has fallen by this factor; less changes few verdicts.
inline constexpr double rest = 3;
/// While the noise stands still, its clock runs on by this factor for each patience of iterations,
/// so that doubtful devices get another look.
inline constexpr double ageing = 1.74900625;
/// These keep the clock and the unit of power within single precision.
inline constexpr double most_age = 1e12, most_unit = 1e30;
/// A step this much smaller, or a precision this much larger, is progress rather than scatter.
inline constexpr double step_progress = 0.7, noise_progress = 1.2;
/// Smaller steps are the slow end of a run that has found its devices, and no stall.
inline constexpr double stalled_step = 0.06;
/// Iterations between looks at everyone in a stall, which leaves time to absorb the last look.
inline constexpr int look_period = 3;
/// A last look is out of date once the steps since add up to this many tolerances.
inline constexpr double stale_drift = 5;
}  // namespace screen

namespace layers {
/// Correlation between layers below this is rounding.
inline constexpr double least_coupling = 1e-9;
/// Added to a group's gain when its loss is measured, so that a gain of zero has one.
inline constexpr double least_gain = 1e-3;
/// A device is left out of a layer that has little of its power, and where it is far below the
/// noise too.
inline constexpr double least_share = 0.1, least_snr = 0.01;
/// Past this Layers::loss, AMP's full noise covariance is worth more than EP's exact pilots.
inline constexpr double lossy = 0.25;
}  // namespace layers

namespace gaussian {
/// The widest dynamic range at which K^-1 keeps two digits in single precision.
inline constexpr double single_range = 2e5;
/// The noise must be this far above the rounding of K, or its factor would break down.
inline constexpr double rounding_margin = 16;
/// A site this far below both the noise and its device's gain changes nothing.
inline constexpr double least_site = 1e-6;
/// The conjugate gradients of the linear MMSE resolve this share of the received power.
inline constexpr double linear_rounding = 1e-20;
}  // namespace gaussian

namespace ep {
/// Of a sweep's change, relative to the noise. It is measured before damping, so above AMP's.
inline constexpr double usual_tolerance = 0.03;
/// A sweep does the work of several of AMP's, so one without progress is a stall.
inline constexpr int patience = 1;
/// Devices that are updated together compete for the same pilot symbols, so a block has a third as
/// many as there are symbols. Each block costs a factor of K, which bounds their number.
inline constexpr Index blocks_per_load = 3, least_blocks = 4, most_blocks = 8;
/// With few antennas, sites jump more, and need this many times the blocks.
inline constexpr Index few_antenna_blocks = 2;
/// A site is not worth moving by less than this, over its device's even share of the noise.
inline constexpr double least_move = 1e-6;
}  // namespace ep

namespace covariance_ml {
/// Of a sweep's relative change of K.
inline constexpr double usual_tolerance = 0.02;
/// The share of the received power that rank-one updates of K^-1 resolve.
inline constexpr double rounding = 1e-9;
/// Removing a strong device at once would divide by a difference that is mostly rounding, so a
/// move leaves this share of it.
inline constexpr double least_remainder = 1e-4;
/// Devices of zero power seldom return, so after this many sweeps only every so many visits them.
inline constexpr int look_period = 3;
/// A power can be detected if it is this many deviations of the noise's energy.
inline constexpr double detectable = 3;
}  // namespace covariance_ml

namespace plan {
/// Runs that have not settled by then seldom do.
inline constexpr int amp_iterations = 300, exact_iterations = 60;
/// Multiplications in a pass of EP that take a fraction of a second, and several seconds.
inline constexpr double cheap_work = 5e9, most_work = 1e11;
/// EP's lead over AMP shrinks as pilots get longer than this, or than this times the antennas.
inline constexpr Index cheap_length = 512, cheap_length_per_antenna = 8;
/// Up to this pilot length, a run of EP costs only a few of AMP.
inline constexpr Index small_length = 160;
/// AMP fails with more audible devices than this per pilot symbol.
inline constexpr double overload = 0.8;
/// Near a threshold the outcome is chaotic, and another damping is a fresh chance.
inline constexpr std::array ep_dampings{0.25, 0.45, 0.6, 0.35};
}  // namespace plan

namespace selection {
/// The spread of the devices' noise levels that changes decisions, and false-alarm rates.
inline constexpr double doubtful_spread = 0.15, false_alarm_spread = 0.05;
/// With fewer expected errors than this, plus this per active device, EP has little to gain.
inline constexpr double least_doubt = 0.3, doubt_per_device = 0.002;
/// Nats, per expected error and one more. The evidence only catches failures: between two good runs
/// it favours the less careful one.
inline constexpr double evidence_margin = 10;
/// An error of a tenth of the posterior's own costs 0.04 dB.
inline constexpr double refinement_tolerance = 0.1;
inline constexpr int refinement_iterations = 500;
}  // namespace selection

namespace ambiguity {
/// Up to this pilot length, many devices have nearly the same pilot.
inline constexpr Index short_pilots = 12;
/// An estimate is worse than zero once half of its energy is misplaced.
inline constexpr double most_contested = 0.4;
/// This many detected devices are a fair sample of all.
inline constexpr int most_trials = 16;
/// A sound solution gains about as many nats of likelihood as it claims of information. These allow
/// for chance.
inline constexpr double supported_share = 0.7, information_margin = 2;
}  // namespace ambiguity

namespace mismatch {
/// Nats. By Chernoff's bound, chance goes this far less than once in 100,000 slots.
inline constexpr double surprise = 12;
/// Smaller departures than these cost too little to report.
inline constexpr double noise_factor = 1.4, activity_factor = 1.5, gain_factor = 2;
/// With this many times the noise left over, devices are invented to explain it.
inline constexpr double inconsistent_factor = 2;
/// The estimates of devices with a lower SNR echo their prior, and say nothing of their gains.
inline constexpr double telling_snr = 10;
}  // namespace mismatch

namespace learning {
/// Enough rounds for strides to cover 30 dB and settle.
inline constexpr int most_rounds = 12;
/// Relative errors that cost less than 0.05 dB.
inline constexpr double noise_tolerance = 0.05, activity_tolerance = 0.1;
/// Bounds on the extrapolation of a stride, on its length and on the log of a step, since two noisy
/// steps tell little of the next.
inline constexpr double most_ratio = 0.6, least_stride = 0.5, most_stride = 6, most_step = 2.5;
/// These keep the logs finite for a slot without noise.
inline constexpr double least_residual = 1e-3, least_noise = 1e-6;
/// The noise is hidden if less than this share of the samples is free, and the residual is within
/// so many deviations of it. It is then lowered by this factor, once, to see if more comes free.
inline constexpr double hidden_freedom = 0.1, hidden_deviations = 2, hidden_drop = 3;

/// The k-th sample weighs k to the minus this power; below 1, the early, worse slots are forgotten.
inline constexpr double gain_forgetting = 0.8, covariance_forgetting = 0.5;
/// Estimates lie within the modes of their prior, so this much of I lets new modes grow.
inline constexpr double covariance_floor = 0.01;
/// A new model takes a set-up, so it comes this often while the count of slots doubles, and at
/// least after so many slots.
inline constexpr unsigned updates_per_octave = 8, longest_wait = 32;
}  // namespace learning

}  // namespace grantfree::receiver::tuning
