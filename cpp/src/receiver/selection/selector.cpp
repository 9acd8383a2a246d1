#include "receiver/selection/selector.hpp"

#include <limits>

#include "receiver/algorithms/amp.hpp"
#include "receiver/algorithms/ep.hpp"
#include "receiver/algorithms/network_amp.hpp"
#include "receiver/selection/shortlist.hpp"

namespace grantfree::receiver {
namespace {

using namespace tuning::retries;

Plan plan_for(const Context& context, const Prior& prior) {
  Sizes sizes{.devices = prior.devices(),
              .pilot_length = context.pilots.length(),
              .antennas = prior.antennas(),
              .layers = prior.channels.layers(),
              .load = prior.load(context.pilots.length()),
              // AMP knows no offsets between the points of a grid, and in a network no grid at all.
              .coherent = context.pilots.coherent() || context.pilots.grid_of_points() ||
                          (prior.channels.network && context.pilots.grid()),
              .spread = context.pilots.spread(),
              .groups = prior.groups(),
              .senders = prior.senders(),
              .fourier = context.pilots.fourier() != nullptr,
              .links = prior.channels.network ? prior.channels.network->size() + 1 : 0};
  for (const GroupChannels& group : prior.channels.groups) {
    sizes.rank += double(group.count) * prior.channels.rank(group) / prior.devices();
  }
  return make_plan(sizes, context.options);
}

}  // namespace

Selector::Selector(const Context& context, const Prior& prior, const Layers& layers)
    : context_(context),
      plan_(plan_for(context, prior)),
      single_(fits_single(prior)),
      trust_(context, prior, layers.loss) {
  const ReceiverOptions& options = context.options;
  if (context.pilots.fourier()) {
    search_ = std::make_unique<Search>(context, prior, layers);
    return;
  }
  if (plan_.uses(Algorithm::amp)) {
    amp_ = layers.network ? make_network_amp(context, prior, layers) : make_amp(context, prior);
  }
  if (!plan_.affords_exact ||
      (options.algorithm == Algorithm::amp && options.false_alarm.empty())) {
    return;
  }
  single_ ? set_up_exact<float>(prior, layers) : set_up_exact<double>(prior, layers);
  if (plan_.uses(Algorithm::covariance_ml)) {
    covariance_ml_ = std::make_unique<CovarianceMl>(context, prior, layers, *gaussian_);
  }
  if (plan_.count > 1) merger_ = std::make_unique<Merger>(context, prior, layers, *gaussian_);
  spare_ = std::make_unique<Posterior>(context, prior);
  if (!options.false_alarm.empty()) everyone_.setOnes(prior.devices());
}

template <class Real>
void Selector::set_up_exact(const Prior& prior, const Layers& layers) {
  auto model = std::make_unique<LayeredModel<Real>>(context_, prior, layers);
  ep_ = std::make_unique<Ep<Real>>(context_, prior, *model);
  gaussian_ = std::move(model);
}

bool Selector::fits_single(const Prior& prior) const {
  return context_.pilots.single() &&
         (context_.options.algorithm != Algorithm::covariance_ml || plan_.nominates) &&
         prior.dynamic_range(context_.pilots.length()) < tuning::gaussian::single_range;
}

bool Selector::update(const Prior& prior) {
  if (search_) return true;
  const Plan plan = plan_for(context_, prior);
  const bool ready = (amp_ || !plan.uses(Algorithm::amp)) &&
                     (covariance_ml_ || !plan.uses(Algorithm::covariance_ml));
  if (!ready || fits_single(prior) != single_) return false;
  plan_ = plan;
  return true;
}

void Selector::begin(const Slot& slot, const Prior& prior, Effort& effort, Posterior& result,
                     bool watchful) {
  run(plan_.attempts()[0], {.slot = slot, .prior = prior, .watchful = watchful}, effort, result);
}

void Selector::improve(const Slot& slot, const Prior& prior, Effort& effort, Posterior& result) {
  if (!merger_ || second_look(slot, prior, effort, result)) return;
  trust_.assess(prior, result);
  bool finished = suffices(result);
  double work = allowance(prior, result);
  for (const Attempt& attempt : plan_.attempts().subspan(1)) {
    if (!attempt.always && (finished || work <= 0)) return;
    if (!attempt.always && attempt.resumes && !result.outcome.settled()) continue;
    if (effort.spent()) return effort.mark(result.outcome);
    Task task{slot, prior};
    if (!attempt.always) task.budget.work = work;
    if (attempt.resumes && result.has_channels()) {
      task.start = &result;
      task.plausibility = &trust_.plausibility();
    }
    run(attempt, task, effort, *spare_);
    const Outcome outcome = spare_->outcome;
    merger_->merge(slot, prior, result, *spare_);
    work -= outcome.work;
    finished = result.outcome.status == Status::converged;
    if (!outcome.settled()) effort.mark(result.outcome);
  }
}

bool Selector::second_look(const Slot& slot, const Prior& prior, Effort& effort,
                           Posterior& result) {
  if (!context_.pilots.grid() || !plan_.ep_is_dear || result.outcome.algorithm != Algorithm::amp ||
      !result.has_channels() || effort.spent()) {
    return false;
  }
  const Layout layout = prior.layout();
  const auto declared = [&](Id n) {
    return layout.active(result.probability, layout.first(n)) > 0.5;
  };
  Index count = 0;
  for (Id n = 0; n < prior.devices(); n += layout.width()) count += declared(n);
  if (count < 2 || double(count * layout.paths) >
                       tuning::signature::second_look_share * double(context_.pilots.length())) {
    return false;
  }

  std::vector<Id> devices;
  for (Id n = 0; n < prior.devices(); ++n) {
    if (declared(n)) devices.push_back(n);
  }
  // The noise that AMP assumed, less what these senders add to it.
  const double free = 1 - double(count * layout.paths) / double(context_.pilots.length());
  const double others = std::max(free * result.outcome.effective_noise() - prior.noise, 0.0);
  Shortlist few(context_, slot, prior, std::move(devices), double(count),
                Eigen::VectorXd::Constant(1, result.outcome.settled() ? others : 0), true);
  few.solve(effort);
  if (few.posterior.outcome.status != Status::converged) return false;
  few.write(effort.budget, result);
  if (!result.outcome.settled()) result.outcome.status = Status::converged;
  result.complete(context_, prior);
  return true;
}

bool Selector::suffices(const Posterior& first) const {
  const Outcome& outcome = first.outcome;
  if (outcome.algorithm != Algorithm::amp) return outcome.status == Status::converged;
  if (outcome.status != Status::converged) {
    return plan_.ep_is_dear && outcome.status == Status::iteration_limit;
  }
  return !trust_.doubts_twins() &&
         !(plan_.ep_sees_more && trust_.expects_gain(first, plan_.ep_work / outcome.work));
}

double Selector::allowance(const Prior& prior, const Posterior& first) const {
  const Outcome& outcome = first.outcome;
  if (!first.has_channels() || trust_.doubts_twins()) {
    return std::numeric_limits<double>::infinity();
  }
  if (outcome.algorithm != Algorithm::amp) return after_ep * outcome.work;
  if (!outcome.settled()) {
    return std::max(after_failure * outcome.work,
                    plan_.ep_is_dear ? 0 : least_sweeps * plan_.ep_work);
  }
  if (prior.channels.isotropic()) return after_success * outcome.work;
  const double work = (after_success + per_doubt * (trust_.doubt() - first.doubt())) * outcome.work;
  return work < telling_sweeps * plan_.ep_work ? 0 : work;
}

void Selector::probe(const Slot& slot, const Prior& prior, Effort& effort, Posterior& result) {
  run(misjudges_levels() ? plain_ep : plan_.attempts()[0], {slot, prior}, effort, result);
}

bool Selector::misjudges_levels() const {
  return plan_.attempts()[0].algorithm == Algorithm::covariance_ml && context_.options.known_gains;
}

Posterior* Selector::calibrate(const Slot& slot, const Prior& prior, const Budget& budget,
                               Posterior& result) {
  if (search_) return nullptr;  // It has done so.
  result.tested_llr = result.llr.head(prior.devices());
  if (!ep_ || !result.has_channels() ||
      trust_.meets(std::ranges::min(context_.options.false_alarm), prior, result)) {
    return nullptr;
  }
  if (budget.late()) {
    result.outcome.status = Status::time_limit;
    return nullptr;
  }
  ep_->run({.slot = slot,
            .prior = prior,
            .budget = {.iterations = plain_ep.iterations, .deadline = budget.deadline},
            .damping = plain_ep.damping,
            .start = &result,
            .plausibility = &everyone_},
           *spare_);
  if (!spare_->has_channels()) return nullptr;
  result.tested_llr = spare_->llr.head(prior.devices());
  result.snr.swap(spare_->snr);
  if (spare_->outcome.status == Status::time_limit) result.outcome.status = Status::time_limit;
  return spare_.get();
}

void Selector::nominate(Task& task, Effort& effort) {
  Task first{task.slot, task.prior, task.budget};
  first.budget.iterations = tuning::plan::amp_iterations;
  amp_->run(first, *spare_);
  effort.attempts += 1;
  effort.iterations += spare_->outcome.iterations;
  if (spare_->outcome.status != Status::converged) return;
  trust_.assess(task.prior, *spare_);
  task.start = spare_.get();
  task.plausibility = &trust_.plausibility();
}

void Selector::run(const Attempt& attempt, Task task, Effort& effort, Posterior& result) {
  const int left =
      effort.budget.iterations ? *effort.budget.iterations - effort.iterations : attempt.iterations;
  task.budget.iterations = plan_.count > 1 ? std::min(left, attempt.iterations) : left;
  task.budget.deadline = effort.budget.deadline;
  task.damping = attempt.damping;
  if (plan_.nominates) nominate(task, effort);
  Inference& inference = search_                               ? *search_
                         : attempt.algorithm == Algorithm::amp ? *amp_
                         : attempt.algorithm == Algorithm::ep  ? *ep_
                                                               : *covariance_ml_;
  inference.run(task, result);
  effort.attempts += 1;
  effort.iterations += result.outcome.iterations;
}

}  // namespace grantfree::receiver
