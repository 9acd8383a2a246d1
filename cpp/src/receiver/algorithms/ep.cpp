#include "receiver/algorithms/ep.hpp"

#include <cmath>
#include <limits>

#include "receiver/decisions/mismatch.hpp"

namespace grantfree::receiver {

using namespace tuning::ep;

template <class Real>
Ep<Real>::Ep(const Context& context, const Prior& prior, LayeredModel<Real>& model)
    : context_(context),
      model_(model),
      // Where a network reuses its pilots, a device that sleeps loses its signal to another.
      screen_(prior, context.pilots.length(),
              context.options.screening && !(prior.channels.network && context.pilots.coherent())),
      distances_(model.layers.count),
      visibility_(prior.groups()),
      keep_(prior.devices()),
      crowd_(context.slack() == 1 && prior.senders() > context.pilots.length() &&
             context.pilots.length() > tuning::short_pilots && !context.pilots.coherent()),
      others_(prior.senders() > 1) {
  for (const GroupChannels& group : prior.channels.groups) {
    screen_.add_group(group, prior.channels.rank(group));
  }
  selected_.reserve(prior.devices());
  block_.reserve(prior.devices());
  if (context.pilots.grid_of_points()) {
    sharp_.setZero(kernels::padded<double>(prior.devices()));
    sharp_power_.resize(prior.devices());
  }
}

template <class Real>
void Ep<Real>::run(const Task& task, Posterior& result) {
  if (sharp_.size() == 0) return iterate(task, false, result);

  // A few blurred sweeps show whether the senders are on their grid. The rest go by that.
  const int allowed = task.budget.iterations.value_or(tuning::plan::ep_iterations);
  Task next = task;
  next.budget.iterations = std::min(allowed, tuning::signature::trial_sweeps);
  iterate(next, true, result);
  const Outcome trial = result.outcome;
  const bool blurred = result.outcome.off_grid = result.has_channels() && off_grid(task, result);
  if (blurred && trial.settled()) return;
  if (const auto limit = task.budget.limit_after(trial.iterations, 0)) {
    result.outcome.status = std::max(trial.status, *limit);
    return;
  }
  if (blurred || trial.settled()) {
    next.start = &result;
    next.plausibility = &result.probability;
  }
  next.budget.iterations = allowed - trial.iterations;
  iterate(next, blurred, result);
  result.outcome.off_grid = blurred;
  result.outcome.iterations += trial.iterations;
  result.outcome.work += trial.work;
}

template <class Real>
bool Ep<Real>::off_grid(const Task& task, const Posterior& result) {
  const Prior& prior = task.prior;
  prior.activity.probabilities(context_.algebra<double>(), sharp_, sharp_);
  prior.channels.weigh(sharp_.head(prior.devices()).array(), sharp_power_);
  return model_.log_likelihood(task.slot, prior, result.power) >
         model_.log_likelihood(task.slot, prior, sharp_power_) + tuning::signature::off_grid_lead;
}

template <class Real>
void Ep<Real>::iterate(const Task& task, bool blurred, Posterior& result) {
  const double tolerance = context_.options.tolerance.value_or(usual_tolerance);
  if (task.start) {
    screen_.resume(task.prior.channels, task.start->power, *task.plausibility);
    result.llr = task.start->llr;
  } else {
    screen_.reset(task.prior);
    result.llr.setZero();
  }
  const double faint =
      task.start ? faint_site * task.prior.noise : std::numeric_limits<double>::infinity();
  model_.start(task.slot, task.prior, screen_.powers(), crowd_ ? faint : 0);
  if (blurred) {
    sharp_ = result.llr;
    model_.denoiser.blur(
        -tuning::signature::blur /
            std::log(std::min(context_.pilots.kinship(), tuning::signature::most_kinship)),
        sharp_);
  }
  Outcome& outcome = result.outcome = {.algorithm = Algorithm::ep};

  model_.visibility(visibility_);
  std::optional<Status> end;
  for (double size = task.start ? 0 : 1, previous_size = size; !end;) {
    // Similar pilots make slow modes, which the last steps do not foretell.
    select(size, outcome.iterations > 0 &&
                     screen_.ending(size, crowd_ ? previous_size : size, tolerance));
    // At the prior all sites are faint, so they hide little and are not worth taking out.
    model_.sites.joint = task.start || outcome.iterations > 0 || !others_;
    const Index blocks =
        count_blocks(task, outcome.iterations > 0 ? std::optional(size) : std::nullopt);
    const auto step = sweep(task, blocks, result.llr);
    outcome.work = model_.sites.work();
    end = task.budget.limit_after(++outcome.iterations, outcome.work);
    if (!step) {
      end = Status::time_limit;
      break;
    }
    previous_size = std::exchange(size, *step);
    // Many sites that each move little can still change the noise much.
    const double before = visibility_.sum();
    model_.visibility(visibility_);
    const bool steady = std::abs(visibility_.sum() - before) <= tolerance * before;
    if (size < tolerance && steady && screen_.fresh(size, tolerance)) end = Status::converged;
    if (task.watchful && !end && outcome.iterations >= tuning::mismatch::least_iterations) {
      model_.measure(outcome);
      if (shows_more_noise(outcome)) end = Status::inconsistent;
    }
    if (!std::isfinite(size)) end = Status::diverged;
  }
  outcome.status = *end;
  model_.finish(task.prior, task.start, result);
}

template <class Real>
void Ep<Real>::select(double step, bool ending) {
  screen_.advance(step, visibility_.sum(), ending, patience);
  selected_.clear();
  for (Index g = 0; g < visibility_.size(); ++g) {
    const DeviceList devices = screen_.select(g, visibility_[g]);
    selected_.insert(selected_.end(), devices.begin(), devices.end());
    // On a grid, a sender moves from one choice to the next.
    if (const Layout layout = context_.pilots.layout();
        crowd_ && layout.choices > 1 && !context_.pilots.grid()) {
      screen_.mark_resting(g, layout.paths, model_.sites.resting);
    }
  }
}

template <class Real>
Index Ep<Real>::count_blocks(const Task& task, std::optional<double> step) const {
  const bool few = task.prior.antennas() < tuning::many_antennas;
  if (model_.layers.network && !few) return network_blocks;
  const Index moving =
      step && crowd_ ? std::ranges::count_if(selected_, [&](Id n) { return screen_.awake(n); })
                     : std::ssize(selected_);
  const bool calm = task.start || (step && crowd_ && *step < calm_step);
  return (few ? few_antenna_blocks : 1) *
         std::clamp(
             blocks_per_load * moving / task.prior.layout().choices / context_.pilots.length(),
             calm ? least_calm_blocks : least_blocks, most_blocks);
}

template <class Real>
std::optional<double> Ep<Real>::sweep(const Task& task, Index blocks, Eigen::VectorXd& llr) {
  const Prior& prior = task.prior;
  const ReceiverOptions& options = context_.options;
  const Layout layout = prior.layout();
  const Index length = context_.pilots.length(), layers = model_.layers.places;
  const double dimensions = length * prior.channels.dimensions();
  const double least_distance =
      least_move * std::pow(context_.slack(), 2) * dimensions / prior.devices() / layers;
  distances_.setZero();
  for (Index b = 0; b < blocks; ++b) {
    if (b > 0 && task.budget.late()) return {};
    block_.clear();
    for (Index i = b * layout.width(); i < std::ssize(selected_); i += blocks * layout.width()) {
      for (Id j = 0; j < layout.width(); ++j) block_.push_back(selected_[i] + j);
    }
    model_.visit(prior, block_, llr);
    for (const Id n : block_) {
      const double p = model_.denoiser.belief(n).probability();
      const Moments<double>& moments = model_.denoiser.moments(n);
      const bool awake = screen_.report(screen_.group(prior.channels.group_of[n]), n,
                                        moments.mean_energy(p), moments.power(p), moments.power(p));
      keep_[n] = awake ? options.damping.value_or(task.damping) : 0;
    }
    model_.sites.roster.revisit(prior.channels, [&](Index l, LinkList links) {
      double distance = 0;
      with_width(model_.layers.width_of(l), [&]<int Width> {
        for (const Link& link : links) {
          distance += match_moments<Width>(prior.channels, link, least_distance);
        }
      });
      model_.sites.commit(l);
      distances_[l] += distance;
    });
  }
  // Dropping the excess makes EP overconfident, and unstable with few antennas.
  model_.sites.absorb_excess();
  return std::sqrt(distances_.sum() / dimensions);
}

template <class Real>
template <int Width>
double Ep<Real>::match_moments(const ChannelPrior& prior, const Link& link, double least_distance) {
  const Id n = link.device;
  const double m = model_.cavities.value(link), width = model_.layers.modes(link.width);
  if (m == 0) return 0;
  auto [p, weight] = model_.denoiser.belief(n);
  if (!context_.pilots.grid()) p *= std::exchange(weight, 1);
  const auto &active = model_.denoiser.active(), &sites = model_.sites.values();
  const auto z = model_.cavities.template vector<Width>(link),
             active_mean = active.template vector<Width>(link),
             site_mean = sites.template vector<Width>(link);

  const Moments<double> per_antenna{.energy = active_mean.square().sum() / width,
                                    .variance = active.value(link)};
  const bool white = crowd_ && !screen_.awake(n);
  model_.sites.whiten(link, white ? per_antenna.power(p * weight) : 0);
  if (white && sites.value(link) == 0) return 0;
  if (white) p = 0;

  // A posterior of variance v and mean x needs the site variance v / u and mean (x - v z) / u,
  // with u = 1 - v m. Capping v at its value given activity keeps the site within the gain.
  double v = std::min(per_antenna.variance, per_antenna.spread(p));
  const double gain = prior.gain[n] * link.share;
  double u = std::max(1 - v * m, 1 / (1 + gain * m));
  if (others_) model_.sites.add_excess(link, weight * (per_antenna.spread(p) - v));
  if (weight < 1) {
    // A choice gets its share of the site that it would have as the only one. Choices that are
    // nearly the same then add up to that site.
    const double scale = 1 / (u + weight * v * m);
    u *= scale;
    v *= weight * scale;
    p *= weight * scale;
  }
  const double old_u = 1 / (1 + sites.value(link) * m), old_v = sites.value(link) * old_u;
  double distance =
      m * (Real(p) * active_mean - Real(old_v) * z - Real(old_u) * site_mean).square().sum() +
      width * (old_u - u) * (old_u - u);
  // The other choices of a grid hold most of a minor one's signal.
  if (weight < 1) {
    distance *=
        sites.value(link) > weight * gain ? std::min(sites.value(link) / gain, 1.0) : weight;
  }
  if (distance < least_distance) return distance;

  // The moments are damped, not the sites, which is far more stable near a threshold.
  const double old = keep_[n], fresh = 1 - old, scale = 1 / (fresh * u + old * old_u);
  model_.sites.template move<Width>(link, (fresh * v + old * old_v) * scale,
                                    Real(fresh * scale) * (Real(p) * active_mean - Real(v) * z) +
                                        Real(old * old_u * scale - 1) * site_mean);
  return distance;
}

template class Ep<float>;
template class Ep<double>;

}  // namespace grantfree::receiver
