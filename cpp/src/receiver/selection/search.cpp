#include "receiver/selection/search.hpp"

#include "model/require.hpp"
#include "receiver/decisions/mismatch.hpp"
#include "receiver/gaussian/sites.hpp"
#include "receiver/selection/shortlist.hpp"
#include "receiver/selection/trust.hpp"

namespace grantfree::receiver {

using namespace tuning::search;

Search::Search(const Context& context, const Prior& prior, const Layers& layers)
    : context_(context),
      layers_(layers),
      sum_(context.pilots.fourier()->stated().devices),
      score_(prior.channels.coordinates, context.pilots.length()),
      square_(score_.width(), score_.width()),
      mean_precision_(layers.count),
      energy_(context.pilots.fourier()->stated().devices),
      precision_(energy_.size()),
      strength_(prior.devices()),
      power_(prior.devices()) {
  require(layers.count * score_.width() * score_.width() <= limits::exact_covariance,
          "Fourier pilots need ", layers.count, " covariances of ", score_.width(), " x ",
          score_.width(), " pilot symbols; the limit is ", limits::exact_covariance,
          " elements in all");
}

Search::~Search() = default;

void Search::run(const Task& task, Posterior& result) {
  const Prior& prior = task.prior;
  Effort effort{task.budget};
  if (!context_.options.max_iterations) effort.budget.iterations.reset();
  Status status = iterate(task, effort, result);
  if (status != Status::converged) {
    // Devices that were never solved for have only shown that they look like someone's signal.
    result.llr = result.llr.cwiseMin(0.0);
  } else if (crowded_ && context_.pilots.coherent()) {
    status = Status::ambiguous;
  }
  if (result.tested_llr.size() > 0) result.tested_llr = result.llr.head(prior.devices());
  shortlist_->write(task.budget, result);
  const Posterior& listed = shortlist_->posterior;
  result.outcome = listed.outcome;
  result.outcome.status = std::max(status, listed.outcome.status);
  result.outcome.iterations = effort.iterations;
  if (!listed.outcome.rounded) result.outcome.noise = prior.noise;
  result.free_share.setConstant(listed.free_share.mean());
  result.point_noise = listed.point_noise;
  if (result.score.height() > 0) result.score.flat() = listed.score.flat();
  result.complete(context_, prior);
}

Status Search::iterate(const Task& task, Effort& effort, Posterior& result) {
  const Prior& prior = task.prior;
  prior.mean_power(result.power);
  power_ = result.power.cast<float>();
  crowded_ = false;

  // The first survey needs only the score of the bare block, which any one device gives.
  listed_ = {0};
  Eigen::VectorXd noise = background(prior);
  shortlist_ = std::make_unique<Shortlist>(context_, task.slot, prior, listed_,
                                           prior.activity.activities()[0], noise);
  Effort bare{};
  shortlist_->solve(bare);

  const double settled = context_.options.false_alarm.empty() ? settled_noise : tested_noise;
  for (int round = 0; round < most_rounds && shortlist_->posterior.has_channels(); ++round) {
    survey(task, result);
    const bool news = nominate(task, result);
    const Eigen::VectorXd last = std::exchange(noise, background(prior));
    if (!news && (noise - last).cwiseProduct(mean_precision_).cwiseAbs().maxCoeff() < settled) {
      return Status::converged;
    }
    if (round > 0 && effort.spent()) break;
    auto next = std::make_unique<Shortlist>(context_, task.slot, prior, listed_, expected_, noise);
    next->solve(effort);
    const Outcome& outcome = next->posterior.outcome;
    if (round > 0 &&
        (outcome.status == Status::diverged || (!outcome.settled() && effort.spent()))) {
      break;
    }
    shortlist_ = std::move(next);
  }
  return effort.budget.limit_after(effort.iterations, 0).value_or(Status::iteration_limit);
}

void Search::survey(const Task& task, Posterior& result) {
  result.llr.setZero();
  strength_.setZero();
  power_.setZero();
  const Posterior& listed = shortlist_->posterior;
  const Index length = score_.width();
  const bool isotropic = task.prior.channels.isotropic();
  const double scatter =
      noise_scatter(double(task.prior.antennas()), listed.free_share.minCoeff(), length);
  if (isotropic) score_.matrix() = listed.score.matrix().cast<std::complex<float>>();
  if (isotropic && scatter < tuning::trust::least_scatter && !context_.pilots.coherent() &&
      context_.options.false_alarm.empty()) {
    precision_.setConstant(float(mean_precision_[0] = 1 / listed.outcome.effective_noise()));
    add_layer(task.prior, 0, result);
  } else if (context_.pilots.single() &&
             shortlist_->prior.dynamic_range(length) < tuning::gaussian::single_range) {
    survey_exactly<float>(task, result);
  } else {
    survey_exactly<double>(task, result);
  }
  for (Id i = 0; const Id n : shortlist_->devices) result.llr[n] = listed.llr[i++];
}

template <class Real>
void Search::survey_exactly(const Task& task, Posterior& result) {
  const Shortlist& list = *shortlist_;
  // These are the layers of the whole cell, which the shortlist's own gains might turn.
  Layers layers = layers_;
  layers.network = list.layers.network;
  layers.share.resize(list.prior.groups(), layers.count);
  for (Index g = 0; const GroupChannels& group : list.prior.channels.groups) {
    layers.share.row(g++) =
        layers_.share.row(task.prior.channels.group_of[list.devices[group.first]]);
  }
  Sites<Real> sites(list.context, list.prior.devices(), layers);
  sites.start(task.slot, list.prior, list.posterior.power);
  const Index length = score_.width();
  const Panel<Real> inverse(length, length);
  // Where devices are in doubt, the shortlist's own score is better, as it has the sites' means.
  const Outcome& outcome = list.posterior.outcome;
  const bool own_score = task.prior.channels.isotropic() &&
                         (list.posterior.doubt() > least_doubt || shows_more_noise(outcome));
  for (Index l = 0; auto& system : sites.systems()) {
    const Index width = layers_.width_of(l);
    const double mean = system.precision_trace() / double(length * layers_.modes(width));
    mean_precision_[l] = own_score ? 1 / outcome.effective_noise() : mean;
    if (!own_score) {
      score_.matrix().middleRows(layers_.first(l), width) =
          system.score().template cast<std::complex<float>>();
    }
    system.invert(inverse);
    context_.pilots.fourier()->quadratic_forms(inverse, sum_, precision_.data());
    precision_ *= float(mean_precision_[l] / mean);
    add_layer(task.prior, l++, result);
  }
}

void Search::add_layer(const Prior& prior, Index l, Posterior& result) {
  const Algebra<float> algebra = context_.algebra<float>();
  const Rows<float> score = score_.slice(layers_.first(l), layers_.width_of(l));
  algebra.multiply_in_parallel(
      {.a = score, .form = Form::adjoint, .b = score, .c = square_, .triangle = Triangle::upper_c});
  context_.pilots.fourier()->quadratic_forms(square_, sum_, energy_.data());

  const auto modes = float(layers_.modes(score.height)), antennas = float(prior.antennas());
  const Index offset = context_.pilots.first();
  context_.team.share((prior.devices() + tile_size - 1) / tile_size, [&](Index tile) {
    const Index first = tile * tile_size, count = std::min(tile_size, prior.devices() - first);
    PerTile<float> gain{}, precision{}, energy{}, variance, llr, unused, strength;
    for (Index i = 0; i < count; ++i) {
      const Id n = Id(first + i);
      const Link link = layers_.find(prior.channels, n, l);
      gain[i] = float(prior.channels.gain[n] * link.share);
      // The transform's rounding may leave these just below zero.
      precision[i] = std::max(precision_[offset + n], 0.0F);
      energy[i] = std::max(energy_[offset + n], 0.0F);
      if (result.snr.size() > 0 && link.share > 0) {
        result.snr(n, link.place) = gain[i] * precision[i];
      }
    }
    algebra.evidence({.count = count,
                      .modes = modes,
                      .gain = gain.data(),
                      .precision = precision.data(),
                      .energy = energy.data(),
                      .variance = variance.data(),
                      .llr = llr.data(),
                      .whitened_variance = unused.data(),
                      .whitened_energy = strength.data()});
    for (Index i = 0; i < count; ++i) {
      result.llr[first + i] += llr[i];
      strength_[first + i] += strength[i];
      power_[first + i] += variance[i] * (variance[i] * energy[i] + modes) / antennas;
    }
  });
}

bool Search::nominate(const Task& task, Posterior& result) {
  const Prior& prior = task.prior;
  const Eigen::VectorXd& p = result.probability;
  prior.activity.probabilities(context_.algebra<double>(), result.llr, result.probability);
  power_.array() *= result.probabilities().cast<float>();

  // A listed device's own signal is missing from the survey, so it has its prior power.
  const std::vector<Id>& before = shortlist_->devices;
  for (const Id n : before) power_[n] = float(p[n] * prior.channels.gain[n]);

  const auto odds = [&](Id n) { return result.llr[n] + prior.activity.log_odds(n); };
  listed_.clear();
  for (Id n = 0; n < prior.devices(); ++n) {
    if (p[n] > least_listed) listed_.push_back(n);
  }
  const Index room = std::max(shortlist_size(score_.width()), Index(per_active * result.active()));
  if (std::ssize(listed_) > room) {
    std::ranges::nth_element(listed_, listed_.begin() + room, std::greater(), odds);
    crowded_ = crowded_ || p[listed_[room]] > most_unlisted;
    listed_.resize(room);
    std::ranges::sort(listed_);
  }
  if (listed_.empty()) listed_ = {0};

  double unexplained = 0, likeliest = 0;
  expected_ = 0;
  for (const Id n : listed_) {
    expected_ += p[n];
    if (std::ranges::binary_search(before, n)) continue;
    unexplained += p[n] * p[n] * strength_[n];
    likeliest = std::max(likeliest, p[n]);
  }
  const double tolerance = context_.options.tolerance.value_or(tuning::amp::usual_tolerance);
  return likeliest > most_unlisted ||
         unexplained > tolerance * tolerance * double(score_.width() * prior.antennas());
}

Eigen::VectorXd Search::background(const Prior& prior) {
  for (const Id n : listed_) power_[n] = 0;
  Eigen::VectorXd total = Eigen::VectorXd::Zero(layers_.count);
  for (Id n = 0; n < prior.devices(); ++n) {
    layers_.for_links(prior.channels, n,
                      [&](const Link& link) { total[link.layer] += power_[n] * link.share; });
  }
  return total / double(score_.width());
}

void Search::complete_channels(const Prior& prior, const bool* active, Posterior& result) {
  const Panel<float> pilot(1, score_.width()), outputs(1, score_.height());
  const Algebra<float> algebra = context_.algebra<float>();
  Vector<Complex> channel(prior.channels.columns());
  for (Id n = 0; n < prior.devices() && result.has_channels(); ++n) {
    if (!active[n] && result.probability[n] < tuning::least_probability) continue;
    if (std::ranges::binary_search(shortlist_->devices, n)) continue;
    context_.pilots.copy(n, pilot[0]);
    pilot.matrix() = pilot.matrix().conjugate();
    algebra.dots({.a = pilot, .b = score_, .c = outputs});
    channel.setZero();
    result.variance[n] = layers_.network ? layers_.network->unheard[n] : 0;
    layers_.for_links(prior.channels, n, [&](const Link& link) {
      const double gain = prior.channels.gain[n] * link.share,
                   variance = gain / (1 + gain * mean_precision_[link.layer]);
      channel.segment(link.column, link.width) =
          variance * outputs.matrix()
                         .row(0)
                         .segment(layers_.first(link.layer), link.width)
                         .adjoint()
                         .cast<Complex>();
      result.variance[n] += layers_.weight[link.layer] * variance;
    });
    if (layers_.basis.size() > 0) channel = layers_.basis * channel;
    result.set_channel(n, channel.data());
  }
}

}  // namespace grantfree::receiver
