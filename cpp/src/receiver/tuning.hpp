#pragma once

#include <algorithm>
#include <array>

#include "grantfree/types.hpp"

// Every constant of the receiver that is a choice rather than a formula, with its reason.
// docs/algorithms.md has the equations in which they stand.

namespace grantfree::receiver::tuning {

/// Devices are handled this many at a time, while their pilots are in the cache.
inline constexpr Index tile_size = 48;
/// With fewer antennas than this, runs near a threshold are chaotic, and AMP is steadier than EP.
inline constexpr Index many_antennas = 8;
/// Up to this pilot length, many devices have nearly the same pilot, however they were chosen.
inline constexpr Index short_pilots = 12;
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
inline constexpr double usual_tolerance = 0.03;
/// The rounding of Y - F X must stay this far below the tolerance, or a run would never settle.
inline constexpr double rounding_margin = 4;
/// The shares of the old state to keep. Less oscillates even in easy slots, and more only crawls.
inline constexpr double least_damping = 0.15, most_damping = 0.9;
/// With B turns, a run takes at best (B + 1) / 2B of the sweeps, and each turn costs as much as
/// visiting about so many active devices. The best B is the root of their number over this.
inline constexpr double turn_cost = 10;
/// More turns than these gain under 5 %.
inline constexpr Index most_turns = 8;
/// Residuals conflict fully when their cosine is this far below zero.
inline constexpr double conflict_range = 0.5;
/// Damping rises fast and decays slowly, since oscillation costs far more than caution.
inline constexpr double damping_rise = 0.3, damping_decay = 0.98;
/// A run starts from at most this many times the power that the slot has above the noise. With less
/// of a margin, chance would decide where ordinary slots start.
inline constexpr double quiet_margin = 2;
/// A device above this probability gets its channel at every visit, in case the run is cut short.
inline constexpr double least_stored = 0.25;
/// Iterations without progress that count as a stall.
inline constexpr int patience = 4;
/// No run comes back from a residual of this many times the energy of the slot.
inline constexpr double blow_up = 1e4;
/// A run that ends with this many times the energy of the slot is worse than the prior.
inline constexpr double useless_residual = 2;
/// The modes may lag behind the noise by this share of the last step, since an error below the
/// step's own is not worth an eigenproblem.
inline constexpr double slack_per_step = 0.5;
/// AMP gives all devices the same noise, while their own stray from it by about 1 / sqrt(T). With
/// many modes that makes it too sure of itself to screen on, so negative ratios are first divided
/// by 1 + tempering * rank / T.
inline constexpr Index tempering = 7;
}  // namespace amp

namespace rounding {
/// Shorter pilots gain nothing from 16 bits, and longer ones would be off by more than -52 dB.
inline constexpr Index shortest = 24, longest = 20'000;
/// The step of a rounded signal, over the amplitude of the effective noise. The rounding then
/// shakes an estimate by well under the tolerance.
inline constexpr double coarsest = 0.02;
/// The step of 8 bits, over the deviation of what they hold. Gaussian symbols need about 0.045, and
/// this adds noise 35 dB below them.
inline constexpr double coarsest_byte = 0.06;
/// Keeps the step of a signal of zeros within single precision.
inline constexpr float least_norm = 1e-25F;
}  // namespace rounding

namespace compression {
/// With fewer antennas for each pilot symbol, finding their span costs more than it saves.
inline constexpr double least_ratio = 1.5;
/// The Gram matrix of a block resolves its noise up to this dynamic range.
inline constexpr double widest_range = 1e10;
/// Added to its diagonal, as a share of the block's energy and the noise, to make it definite.
inline constexpr double shift = 1e-15;
}  // namespace compression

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
}  // namespace layers

namespace network {
/// A link may be left out below this SNR over its point's noise and interference, since little of
/// it could be estimated and cancelled.
inline constexpr double weak_link = 0.1;
/// The links that a device loses may hold this share of the exponent of its error rate.
inline constexpr double lost_evidence = 0.005;
/// The interference is only needed roughly, so its recursion ends once it grows by less than this
/// factor, or after so many rounds.
inline constexpr double noise_growth = 1.1;
inline constexpr int most_rounds = 20;
/// AMP has not settled while the noise at any one point still changes by this share. Some point of
/// a large network always changes a little.
inline constexpr double settled_noise = 0.2;
}  // namespace network

namespace signature {
/// Paths that overlap by less than this are orthogonal but for rounding to single precision.
inline constexpr double orthogonal_paths = 1e-5;
/// A path's amplitude is kept above this share of the strongest, where its direction is rounding.
inline constexpr double least_path = 1e-7;
/// Senders of one model differ little in how alike their choices are, nor do the parts of a grid.
inline constexpr Index compared_senders = 4, compared_columns = 512;
/// Choices whose statistics correlate by more than this are a grid. Below it, AMP loses nothing by
/// taking them for unrelated.
inline constexpr double grid_kinship = 0.3;
/// A true offset is anywhere in its cell, so in the mean it puts 1/24 of its power on each of the
/// neighbours. This is minus the log of that.
inline constexpr double blur = 3;
/// By then EP has nearly always found the strong senders, which are those that tell.
inline constexpr int trial_sweeps = 12;
/// Choices that are more alike than this are the same.
inline constexpr double most_kinship = 1 - 1e-6;
/// Nats by which the slot must favour offsets between the points of a grid. Otherwise the model
/// stands as it was stated.
inline constexpr double off_grid_lead = 6;
/// Blurred choices interpolate a signal to about -22 dB of what the grid misses. Once the SNR times
/// that share is above this, a linear MMSE estimate over the columns is better.
inline constexpr double interpolated_snr = 100;
/// That estimate takes the columns above this probability, which are three or four of a sender.
inline constexpr double least_neighbour = 1e-4;
/// A choice this many nats behind the best changes no probability.
inline constexpr double negligible_odds = -40;
/// A sender's columns get one cavity if their sites are likely to take this share of the precision
/// from each other. Less changed no error rate. A lower bar holds on a grid and for short pilots.
inline constexpr double least_coupling = 0.03, least_close_coupling = 0.002;
/// With pilots this short, a joint cavity costs little, and unrelated columns overlap much.
inline constexpr Index short_pilots = 32;
/// Senders on a grid get an exact second look if their paths fill at most this share of the
/// symbols. They span a few times as many, and the look then costs about as much as AMP did.
inline constexpr double second_look_share = 0.125;
/// A site this far below the noise and interference may stay in that cavity.
inline constexpr double least_site = 1e-3;
/// No more sites than these are taken out, which bounds the time. A sender has so many only before
/// its first visit.
inline constexpr Index most_sites = 128;
/// A path with a lower SNR keeps its own cavity, since the joint one would be mostly rounding.
inline constexpr double least_joined_snr = 1e-3;
}  // namespace signature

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
/// Of a sweep's change before damping, relative to the noise.
inline constexpr double usual_tolerance = 0.03;
/// A sweep does the work of several of AMP's, so one without progress is a stall.
inline constexpr int patience = 1;
/// Devices that are updated together compete for the same pilot symbols, so a block has a third as
/// many as there are symbols. Each block costs a factor of K, which bounds their number.
inline constexpr Index blocks_per_load = 3, least_blocks = 4, most_blocks = 8;
/// A run that resumes, or whose step is below the second, has little to move.
inline constexpr Index least_calm_blocks = 2;
inline constexpr double calm_step = 0.15;
/// With few antennas, sites jump more, and need this many times the blocks.
inline constexpr Index few_antenna_blocks = 2;
/// In a network, many points judge each device, which steadies a sweep as more blocks would.
inline constexpr Index network_blocks = 2;
/// In a run that resumes, devices this far below the noise start as part of it. Their first visit
/// gives a site to those that need one.
inline constexpr double faint_site = 0.01;
/// A site is not worth moving by less than this, over its device's even share of the noise.
inline constexpr double least_move = 1e-6;
}  // namespace ep

namespace covariance_ml {
/// Of a sweep's relative change of K.
inline constexpr double usual_tolerance = 0.02;
/// That is with this many antennas. More of them resolve smaller changes, by the root of their
/// number.
inline constexpr double tolerance_antennas = 4;
/// The share of the received power that rank-one updates of K^-1 resolve.
inline constexpr double rounding = 1e-9;
/// Removing a strong device at once would divide by a difference that is mostly rounding, so a
/// move leaves this share of it.
inline constexpr double least_remainder = 1e-4;
/// Devices of zero power seldom return, so after this many sweeps only every so many visits them.
inline constexpr int look_period = 3;
/// After AMP, devices that are less plausible than this are left out. Together they hide far less
/// than one active device.
inline constexpr double least_plausible = 1e-6;
/// A power can be detected if it is this many deviations of the noise's energy.
inline constexpr double detectable = 3;
/// Rounds of Fisher scoring for a device's level in a network. The next sweep does the rest.
inline constexpr int scoring_rounds = 4;
}  // namespace covariance_ml

namespace search {
/// Less probable devices stay off the shortlist. Their means add up to nothing that matters.
inline constexpr double least_listed = 1e-6;
/// A longer shortlist costs more than the round that it may save. The pilots of a cell that fits
/// into one are computed once and stored.
constexpr Index shortlist_size(Index pilot_length) {
  return std::max<Index>(4096, 4 * pilot_length);
}
/// It always has room for so many times the active devices.
inline constexpr double per_active = 2;
/// A search goes on while a device off the list is more probable than this, or while those off it
/// change the noise by this share.
inline constexpr double most_unlisted = 0.1, settled_noise = 0.05;
/// A false-alarm rate needs the noise to this share, since 3 % can halve it.
inline constexpr double tested_noise = 0.005;
/// With fewer expected errors than this, sites of zero mean describe a shortlist exactly enough.
inline constexpr double least_doubt = 0.05;
/// Near a threshold each round finds only a few more devices.
inline constexpr int most_rounds = 30;
}  // namespace search

namespace sampler {
/// With no more antennas than symbols it finds nothing that EP has missed. Beyond short pilots, it
/// needs this share of T^2 antennas, and with still longer ones a sweep is too dear.
inline constexpr Index short_pilots = 20, longest_pilots = 32;
inline constexpr double antenna_share = 0.25;
/// Rank-one updates in double precision keep three digits of a ratio up to this dynamic range.
inline constexpr double widest_range = 1e9;
/// A result that expects fewer wrong decisions than this has none to mend.
inline constexpr double least_doubt = 0.01;
/// Where many supports fit, many short rounds see more of them than one long one does.
inline constexpr int rounds = 12, round_sweeps = 3;
/// More antennas than these raise barriers between supports that fit equally well. The first sweep
/// of a round has the likelihood halfway down to theirs, on a log scale.
inline constexpr double fluid_antennas = 16;
/// A device this many nats behind the best for a place changes no probability that matters.
inline constexpr double negligible_odds = -20;
}  // namespace sampler

/// Costs in complex multiplications at the processor's peak, to within a factor of two.
namespace work {
/// Denoising a device, apart from its products.
inline constexpr double visit = 400;
/// Calling the kernels of a sweep or a factor, which is all that a small one costs.
inline constexpr double calls = 30'000;
/// With few antennas, products wait for the pilots to come from memory as if there were this many.
inline constexpr double least_width = 2;

/// `products` is the sum of rank * pilot length over the `visits`.
constexpr double amp_sweep(double products, double visits, double length, double antennas,
                           double layers) {
  return 1.5 * products + visits * (visit + least_width * length) +
         antennas * length * (10 + 3 * (layers - 1)) + 2 * (layers - 1) * antennas * antennas +
         calls;
}
/// What correlated AMP does in each sweep for one group, however few its devices: its share of the
/// noise, its modes, and the way to its coordinates and back.
constexpr double amp_group(double rank, double length, double antennas) {
  return rank * (antennas * (2 * antennas + 2 * length + 4 * rank) + 20 * rank * rank) + calls;
}
/// Observing or moving one site.
constexpr double site(double length, double width) { return length * (length / 2 + width) + visit; }
/// The Cholesky factor and its inverse, which run at half the peak, and whitening the residual.
constexpr double factor(double length, double width) {
  return length * length * (length * 2 / 3 + width / 2) + visit * length + calls;
}
}  // namespace work

namespace plan {
/// Runs that have not settled by then seldom do.
inline constexpr int amp_iterations = 300, ep_iterations = 60, ml_iterations = 300;
/// With so few senders, AMP has nothing to average over. EP comes first if a sweep takes under a
/// millisecond.
inline constexpr Index few_senders = 16;
inline constexpr double little_work = 1e7;
/// A slower AMP is not worth waiting for if EP can take over.
inline constexpr int brief_iterations = 60;
/// It does get the time of so many sweeps of EP, which is half of what a rescue needs.
inline constexpr double waiting_sweeps = 6;
/// With pilots this short, AMP often ends on a device's rival without any sign of doubt.
inline constexpr Index cramped_pilots = 20;
/// A sweep of EP with this much work takes several seconds.
inline constexpr double most_work = 2e11;
/// EP is dear if a sweep costs more than so many of AMP's: the retries then pay for too few. With
/// few antennas it rescues fewer slots, and with layers more.
inline constexpr double least_dear = 12, most_dear = 25, dear_per_antenna = 6,
                        dear_with_layers = 100;
/// Once a sweep takes a tenth of a second, even a named exact algorithm leaves it to AMP to find
/// the candidates.
inline constexpr double nominating_work = 3e9;
/// In a network with pilots shorter than this, a start from AMP costs EP as much as it saves.
inline constexpr Index network_amp_length = 24;
/// Where a network reuses its pilots, a hasty EP gives a signal to the first device that claims it.
inline constexpr double reuse_damping = 0.65;
/// With fewer devices to a group than this, the covariances are the devices' own.
inline constexpr Index shared_covariance = 4;
/// AMP takes this many times the sweeps of EP, so it is of no use once its groups alone cost more
/// than that share of one.
inline constexpr double amp_sweeps_per_ep = 4;
/// With up to so many antennas and long pilots, EP from AMP's solution loses as many slots as it
/// wins.
inline constexpr Index few_antennas = 3;
/// Above this Sizes::load, AMP takes longer to fail than EP to succeed.
inline constexpr double overload = 0.8;
/// With real pilots and few antennas, it already ends on wrong devices above this one.
inline constexpr double real_overload = 0.5;
/// With more antennas than symbols, and this many per symbol once multiplied by the load, EP can
/// settle on a wrong support that covariance ML avoids.
inline constexpr Index ml_antennas_per_symbol = 4;
/// Near a threshold the outcome is chaotic, and another damping is a fresh chance.
inline constexpr std::array ep_dampings{0.25, 0.45, 0.6, 0.35};
}  // namespace plan

/// The work of all later attempts, as a multiple of the first's. A first run that fails is long
/// already, so either way the slowest slots take some 20 times the usual.
namespace retries {
inline constexpr double after_failure = 4, after_success = 10;
/// A failed EP is longer still, and more of the same gains least.
inline constexpr double after_ep = 2;
/// Unless it is dear, EP gets the work that it usually needs to rescue a slot, in sweeps that move
/// every device.
inline constexpr double least_sweeps = 8;
/// With layers, a sweep costs many runs of AMP, and each error that EP may mend buys so many more.
inline constexpr double per_doubt = 10;
/// Fewer sweeps than these seldom outweigh a converged AMP, and are not begun.
inline constexpr double telling_sweeps = 3;
}  // namespace retries

namespace trust {
/// Ratios are divided by 1 + tempering * scatter. It would be 1 for Gaussian tails; those of the
/// noise levels are heavier.
inline constexpr double tempering = 5;
/// A smaller scatter adds less than a tenth to the wrong decisions. Layers that ignore correlation
/// have errors of their own, which it must outweigh as well.
inline constexpr double least_scatter = 0.045, scatter_per_loss = 0.3;
/// The expected wrong decisions that are worth as much work as the first run took.
inline constexpr double least_gain = 0.02;
/// The log of the factor by which AMP's false-alarm rate may be expected to exceed the target.
inline constexpr double most_inflation = 0.3;
/// In a network, most of a device's evidence comes from about this many access points.
inline constexpr double telling_points = 4;
}  // namespace trust

namespace merging {
/// Nats in favour of a run that converged, and more for EP with exact layers, plus one for each
/// expected error. Between two sound results, the evidence favours the less careful one.
inline constexpr double settled_bonus = 5, exact_bonus = 15;
/// The evidence is only an estimate, good to about so many nats.
inline constexpr double temperature = 3, layered_temperature = 4;
/// At these log-odds, the lesser result has under 1 % of the weight.
inline constexpr double decisive = 5;
}  // namespace merging

namespace joint {
/// A factor of this size takes some 10 ms. Past it, channels have many modes and layers lose
/// little.
inline constexpr Index unknowns = 1024;
/// Less probable devices, and modes this far below the noise, are many and tell two solutions apart
/// no better.
inline constexpr double least_probability = 0.05, least_snr = 0.1;
}  // namespace joint

namespace likeness {
/// Pilots that are compared with all others. With the two probes for twins they fill whole vectors,
/// and cost less than normalising the pilots.
inline constexpr Index samples = 30;
/// Nats beyond the largest overlap that chance gives, which it then passes once in a thousand
/// times.
inline constexpr double peak_margin = 5;
/// AMP copes with a few squared overlaps below the first, and with a mean below the second over T.
inline constexpr double least_peak = 0.1, most_mean = 1.25;
/// Halfway between the spreads of complex and of real pilots.
inline constexpr double least_real_spread = 1.5;
/// A sender's chance of silence is found from those of its choices down to this, where it has seven
/// digits.
inline constexpr double least_silence = 1e-9;
/// Pilots or gains this close are the same but for rounding to single precision.
inline constexpr double twin_distance = 2e-6;
}  // namespace likeness

namespace rivals {
/// Below this probability, EP has already seen a device's rivals, and counting them again costs
/// errors.
inline constexpr double confident = 0.99;
/// A pair is skipped unless the holder's absence adds this share to the rival's precision.
inline constexpr double least_coupling = 0.03;
/// Layers that ignore correlation make the odds too rough to overturn a decision, so a holder keeps
/// these log-odds, and its rivals gain nothing.
inline constexpr double least_layered_odds = 3;
/// Log-odds below this change no probability.
inline constexpr double negligible_odds = -30;
}  // namespace rivals

namespace review {
/// An estimate is worse than zero once half of its energy is misplaced.
inline constexpr double most_contested = 0.4;
/// With fewer free pilot symbols than this, even independent pilots have close rivals.
inline constexpr double cramped_symbols = 20;
/// Up to this pilot length and with so few free symbols, rivals also come in sets, which a contest
/// of pairs cannot see. A share of contested devices above this one is the sign of them.
inline constexpr double crowded_length = 24, crowded_symbols = 6, most_contested_in_crowd = 0.005;
/// With fewer free symbols than this, nothing is left over to check a support against.
inline constexpr double saturated_symbols = 2;
/// A sound solution gains about as many nats of likelihood as it claims of information. These allow
/// for chance.
inline constexpr double supported_share = 0.7, information_margin = 2;
/// An error of a tenth of the posterior's own costs 0.04 dB.
inline constexpr double refinement_tolerance = 0.1;
inline constexpr int refinement_iterations = 500;
}  // namespace review

namespace false_alarm {
/// Departures of the silent devices from their law count beyond so many standard errors.
inline constexpr double chance = 2.5;
/// A larger standardised statistic is more likely that of a missed device, which must not set the
/// scale.
inline constexpr double largest_score = 8;
/// Choices count if their ratio is within this many times the nats of the rate of the best one's.
/// Others are of a far higher power, and their many modes would make any error of the noise a
/// detection.
inline constexpr double reach = 2;
/// At rates below this, the threshold of a sum of exponentials is more than the root of -log(rate)
/// deviations above its mean, as even a Gaussian's is.
inline constexpr double gaussian_rate = 0.02;
/// A slot may have failed, although its run has converged, if it expects more errors than this,
/// and than this share of its active devices. Sound slots with many devices expect a few.
inline constexpr double most_doubt = 1, most_doubt_share = 0.05;
/// That is unless this share of the pilot symbols is free, which is far from any threshold.
inline constexpr double roomy = 0.75;
}  // namespace false_alarm

namespace mismatch {
/// Nats. By Chernoff's bound, chance goes this far less than once in 100,000 slots.
inline constexpr double surprise = 12;
/// Smaller departures than these cost too little to report.
inline constexpr double noise_factor = 1.4, activity_factor = 1.5, gain_factor = 2;
/// With this many times the noise left over, devices are invented to explain it.
inline constexpr double inconsistent_factor = 2;
/// Likewise for the spread of energy over directions, of which this many devices are a fair sample.
inline constexpr double direction_factor = 1.4;
inline constexpr Index most_directions = 192;
/// A run is watched for that after so many iterations, before which it is still finding out how
/// strong the active devices are, and once its noise changes by less than this share.
inline constexpr int least_iterations = 3;
inline constexpr double level_noise = 0.2;
/// Nats of excess residual and devices that are worth a second opinion: about 1 sound slot in 1000.
inline constexpr double suspicion = 6;
/// The estimates of devices with a lower SNR echo their prior, and say nothing of their gains.
inline constexpr double telling_snr = 10;
}  // namespace mismatch

namespace learning {
/// Enough rounds for strides to cover 30 dB and settle.
inline constexpr int most_rounds = 12;
/// Too low a noise hides itself, as devices are invented to absorb it, while too high a one shows.
/// So when more devices than expected or too much residual turn up, the noise starts this much
/// higher.
inline constexpr double overshoot = 10;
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
