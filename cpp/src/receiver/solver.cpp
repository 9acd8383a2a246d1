#include "receiver/solver.hpp"

#include <array>
#include <cmath>

#include "model/require.hpp"
#include "receiver/amp.hpp"
#include "receiver/diagnosis.hpp"

namespace grantfree::receiver {
namespace {

/// The widest dynamic range at which K^-1 keeps two digits in single precision.
constexpr double single_range = 2e5;

/// Past this Layers::loss, AMP's full noise covariance is worth more than EP's exact pilots.
constexpr double lossy = 0.25;

/// Multiplications in one pass of EP over all devices.
double ep_work(const Context& context, const Layers& layers) {
  const double length = context.pilots.length();
  double rows = layers.count * length;
  for (const Population& group : context.prior.groups) {
    rows += group.count * (layers.count == 1 ? 1.0 : context.prior.rank(group));
  }
  return rows * length * length;
}

bool settled(const Outcome& outcome) { return outcome.status <= Status::inconsistent; }

Outcome count(Report& report, Algorithm algorithm, const Outcome& outcome) {
  report.algorithm = algorithm;
  report.attempts += 1;
  report.iterations += outcome.iterations;
  return outcome;
}

}  // namespace

Solver::Solver(Context& context, const Layers& layers)
    : context_(context),
      layers_(layers),
      algebra_(context.variant, context.team),
      llr_(Eigen::VectorXd::Zero(kernels::padded<double>(context.prior.devices()))),
      probability_(llr_),
      power_(context.prior.devices()) {
  const ReceiverOptions& options = context.options;
  const Algorithm algorithm = options.algorithm;
  const Index length = context.pilots.length();
  const double work = ep_work(context, layers);
  const bool fits = layers.count * length * length <= limits::exact_covariance;
  // EP's lead over AMP shrinks as pilots get long beside the antennas, while its cost grows.
  ep_is_cheap_ = fits && length <= std::max<Index>(512, 8 * layers.width) && work < 5e9;
  ep_is_better_ = ep_is_cheap_ && layers.loss < lossy;
  ep_is_single_ = context.pilots.single() && algorithm != Algorithm::covariance_ml &&
                  context.prior.dynamic_range(length) < single_range;

  const bool exact = algorithm == Algorithm::ep || algorithm == Algorithm::covariance_ml;
  require(fits || !exact, "algorithm '", name(algorithm), "' needs ", layers.count,
          " covariances of ", length, " x ", length, " pilot symbols; the limit is ",
          limits::exact_covariance, " elements in all");
  if (!exact) {
    amp_ = context.prior.isotropic() ? make_isotropic_amp(context) : make_correlated_amp(context);
  }
  const bool helps = algorithm == Algorithm::automatic || !options.false_alarm.empty();
  if (exact || (helps && fits && work < 1e11)) ep_ = make_ep(context, layers, ep_is_single_);
  automatic_ = algorithm == Algorithm::automatic && ep_;
  ep_is_reliable_ = automatic_ && ep_is_better_ && context.prior.antennas >= many_antennas;
  if (algorithm == Algorithm::covariance_ml) power_fit_ = std::make_unique<PowerFit>(context);
  if ((power_fit_ && options.known_gains) || length <= Ambiguity::short_pilots) {
    ambiguity_ = std::make_unique<Ambiguity>(context, layers);
  }
  if (ep_ && layers.loss > 0) linear_mmse_ = std::make_unique<LinearMmse>(context);
}

bool Solver::precise_enough() const {
  return !ep_ || !ep_is_single_ ||
         context_.prior.dynamic_range(context_.pilots.length()) < single_range;
}

Outcome Solver::first_attempt(const Slot& slot, Report& report) {
  if (power_fit_) return run_covariance_ml(slot, report);
  const bool amp_would_fail = ep_is_reliable_ && is_small() && load() > 0.8;
  return !amp_ || amp_would_fail ? run_ep(slot, report, Ep::usual_damping) : run_amp(slot, report);
}

Outcome Solver::attempt_to_learn(const Slot& slot, Report& report) {
  return power_fit_ && context_.options.known_gains ? run_ep(slot, report, Ep::usual_damping)
                                                    : first_attempt(slot, report);
}

Outcome Solver::conclude(const Slot& slot, const Outcome& first, Report& report) {
  const bool doubtful = chosen_ == amp_.get() && ep_is_better_ && noise_spread(first) > 0.15 &&
                        doubt() > 0.3 + 0.002 * probability_.head(power_.size()).sum();
  // Where EP is dear, a large residual alone is more likely the model's fault than the run's.
  const bool failed = ep_is_cheap_ ? first.status != Status::converged : !settled(first);
  const bool retry = automatic_ && (failed || doubtful) && !out_of_budget(slot, report);
  const Outcome outcome = retry ? recover(slot, first, report) : first;
  report.status = outcome.status;

  // A false-alarm rate is met only against each device's own noise, which AMP does not know.
  const bool noise_differs =
      layers_.loss < lossy && (ep_is_cheap_ || layers_.count > 1 || noise_spread(outcome) > 0.05);
  if (!context_.options.false_alarm.empty() && ep_ && chosen_ && chosen_ == amp_.get() &&
      noise_differs) {
    weigh_gains();
    if (adopt(*ep_, ep_->evaluate(slot, power_)).status == Status::diverged) adopt(*amp_, outcome);
  }
  if (linear_mmse_ && chosen_ == ep_.get() && !slot.late()) refine_channels(slot);
  if (ambiguity_ && report.status == Status::converged && !slot.late() &&
      ambiguity_->found(slot, probability_, chosen_->channels())) {
    report.status = Status::ambiguous;
  }
  return outcome;
}

Outcome Solver::recover(const Slot& slot, const Outcome& first, Report& report) {
  const bool ep_was_first = report.algorithm == Algorithm::ep;
  const Outcome amp = ep_was_first ? run_amp(slot, report) : first;
  // The evidence only catches failures: between two good runs it favours the less careful one.
  const double least_evidence = evidence(slot) - 10 - 10 * doubt();
  // Near a threshold the outcome is chaotic, and another damping is a fresh chance.
  constexpr std::array dampings{Ep::usual_damping, 0.45, 0.6, 0.35};
  const size_t chances = is_small() ? dampings.size() : 1;
  for (size_t i = ep_was_first; i < chances && !out_of_budget(slot, report); ++i) {
    const Outcome ep = run_ep(slot, report, dampings[i]);
    // With few antennas, an unsettled AMP is better calibrated than an unsettled EP.
    const bool last_resort =
        i + 1 == chances && !settled(amp) && ep.status <= amp.status &&
        (context_.prior.antennas >= many_antennas || amp.status == Status::diverged);
    const bool sound =
        settled(ep) && (ep.status == Status::converged || amp.status != Status::converged);
    if ((sound || last_resort) && evidence(slot) > least_evidence) return ep;
  }
  report.algorithm = Algorithm::amp;
  return adopt(*amp_, amp);
}

int Solver::limit(const Report& report, int usual) const {
  const ReceiverOptions& options = context_.options;
  if (!options.max_iterations) return usual;
  const int left = *options.max_iterations - report.iterations;
  return automatic_ ? std::min(left, usual) : left;
}

bool Solver::out_of_budget(const Slot& slot, const Report& report) const {
  return limit(report, 1) <= 0 || slot.late();
}

Outcome Solver::run_amp(const Slot& slot, Report& report) {
  // A slow AMP is not worth waiting for if EP will do better.
  const int usual_limit = ep_is_reliable_ ? 60 : 300;
  return adopt(*amp_, count(report, Algorithm::amp, amp_->run(slot, limit(report, usual_limit))));
}

Outcome Solver::run_ep(const Slot& slot, Report& report, double damping) {
  ep_->damping = damping;
  return adopt(*ep_, count(report, Algorithm::ep, ep_->run(slot, limit(report, 60))));
}

Outcome Solver::run_covariance_ml(const Slot& slot, Report& report) {
  const Outcome fit =
      count(report, Algorithm::covariance_ml, power_fit_->run(slot, limit(report, 60), power_));
  if (fit.status == Status::diverged) return adopt(*ep_, fit);
  Prior& prior = context_.prior;
  if (!context_.options.known_gains) {
    // Each device is tested at its fitted power, or at the least that could be detected.
    const double antennas = prior.antennas;
    prior.gain =
        power_.cwiseMax((3 / std::sqrt(antennas) + 3 / antennas) * effective_noise(fit, context_));
  }
  const Status status = adopt(*ep_, ep_->evaluate(slot, power_)).status;
  weigh_gains();
  Outcome outcome = ep_->evaluate(slot, power_);
  outcome.status = fit.status == Status::converged ? status : fit.status;
  return outcome;
}

Outcome Solver::adopt(Estimator& estimator, Outcome outcome) {
  const Index devices = power_.size();
  llr_.head(devices) = estimator.llr();
  if (!std::isfinite(llr_.sum() + outcome.residual_ratio())) outcome.status = Status::diverged;
  chosen_ = &estimator;
  if (outcome.status == Status::diverged) {
    chosen_ = nullptr;
    llr_.setZero();
    outcome = {.status = Status::diverged, .noise = context_.prior.noise, .score_energy = 1};
  }
  if (outcome.status == Status::converged && context_.noise_is_stated && leaves_too_much(outcome)) {
    outcome.status = Status::inconsistent;
  }
  algebra_.posterior(devices, llr_.data(), context_.prior.log_odds.data(), probability_.data());
  return outcome;
}

void Solver::weigh_gains() {
  power_ = probability_.head(power_.size()).cwiseProduct(context_.prior.gain);
}

/// The layers ignore the correlation between them, which the channels of detected devices regain.
void Solver::refine_channels(const Slot& slot) {
  weigh_gains();
  power_ = (probability_.head(power_.size()).array() > 0.01).select(power_, 0);
  if (!linear_mmse_->solve(slot, power_, 0.1, 500)) return;
  for (Index row = 0; const Id n : linear_mmse_->devices()) {
    if (probability_[n] > 0.5) {
      ep_->set_channel(n, linear_mmse_->estimates()[row], 1 / probability_[n]);
    }
    ++row;
  }
}

double Solver::evidence(const Slot& slot) {
  const Prior& prior = context_.prior;
  double log_prior = 0;
  for (Index n = 0; n < power_.size(); ++n) {
    const bool active = probability_[n] > 0.5;
    power_[n] = active ? prior.gain[n] : 0;
    if (active && std::isfinite(prior.log_odds[n])) log_prior += prior.log_odds[n];
  }
  return ep_->log_likelihood(slot, power_) + log_prior;
}

double Solver::noise_spread(const Outcome& outcome) const {
  const double antennas = context_.prior.antennas, free_symbols = outcome.freedom() / antennas;
  return antennas / free_symbols;
}

bool Solver::is_small() const { return layers_.count == 1 && context_.pilots.length() <= 160; }

double Solver::doubt() const {
  const auto p = probability_.head(power_.size()).array();
  return (p * (1 - p)).sum();
}

double Solver::load() const {
  const Prior& prior = context_.prior;
  double devices = 0;
  for (const Population& group : prior.groups) {
    const auto gain = prior.gains(group).array();
    devices += group.activity * (gain / (gain + prior.noise)).sum();
  }
  return devices / context_.pilots.length();
}

}  // namespace grantfree::receiver
