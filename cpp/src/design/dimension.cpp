#include "grantfree/dimension.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "design/rehearsal.hpp"
#include "design/trial.hpp"
#include "theory/arguments.hpp"
#include "theory/cohorts.hpp"
#include "theory/parameter.hpp"

namespace grantfree {
namespace {

/// A search starts with strides of this factor, and ends within this relative distance of the edge.
struct Pace {
  double stride, tolerance;
};
constexpr Pace large_system_pace{2, 1e-6};
/// A finite cell's rates are right to a few per cent at best.
constexpr Pace finite_pace{2, 1e-3};
/// A simulation is slow and noisy, and starts near the answer.
constexpr Pace rehearsal_pace{1.12, 0.12};
/// If the simulation needs more than this factor on the predicted power, interference limits it.
constexpr double most_extra_power = 10;

class Search {
 public:
  Search(const Model& model, Parameter parameter, const Targets& targets,
         const DimensionOptions& options)
      : model_(model), parameter_(parameter), targets_(targets), options_(options) {
    const double snr = std::max(largest_snr(model), 1e-80);
    switch (parameter) {
      case Parameter::pilot_length:
        cheapest_ = 1, richest_ = limits::pilot_length;
        if (growing_gains()) {
          richest_ = within(std::max(1e15 / snr, 1.0) * model.pilot_length(), 1, richest_);
        }
        break;
      case Parameter::antennas:
        // The access points keep their shares, so the antennas come in sets.
        for (Index common = 0; const AccessPoint& point : model.access_points()) {
          unit_ = double(model.antennas()) / (common = std::gcd(common, point.antennas));
        }
        cheapest_ = unit_;
        richest_ = within(model.isotropic() ? limits::antennas : model.antennas(), unit_,
                          limits::antennas);
        break;
      case Parameter::power:
        cheapest_ = std::min(1e-12 / snr, 1.0), richest_ = std::max(1e12 / snr, 1.0);
        break;
      case Parameter::activity:
        cheapest_ = 1, richest_ = 1e-12;
    }
  }

  Dimensioning run() {
    const double own = within(value_of(model_, parameter_), cheapest_, richest_);
    Edge edge = walk(judge(own), options_.large_system ? large_system_pace : finite_pace);
    if (edge.result.meets() && in_doubt(edge.result)) {
      rehearsing_ = true;
      if (parameter_ == Parameter::power) {
        richest_ = std::min(richest_, most_extra_power * edge.result.value);
      }
      if (parameter_ == Parameter::antennas) {
        // More antennas do not lift the caveat, so an array too large to simulate is no answer.
        richest_ = within(edge.result.value * room_to_rehearse(edge.result.model), 1, richest_);
      }
      edge.result.rehearse(targets_, options_);
      if (!edge.result.meets()) edge = walk(edge.result, rehearsal_pace);
    }
    return conclude(edge);
  }

 private:
  /// The answer, and the nearest value that fails. They are one if the verdict never changes.
  struct Edge {
    Trial result, limit;
  };

  /// Walks in growing strides until the verdict changes.
  Edge walk(Trial near, Pace pace) const {
    const double end = near.meets() ? cheapest_ : richest_;
    for (double stride = pace.stride; near.value != end;) {
      const double value = end > near.value ? near.value * stride : near.value / stride;
      Trial far =
          judge(within(whole() && end > near.value ? std::max(value, near.value + unit_) : value,
                       near.value, end));
      if (far.meets() != near.meets()) {
        return near.meets() ? bisect(std::move(near), std::move(far), pace)
                            : bisect(std::move(far), std::move(near), pace);
      }
      near = std::move(far);
      stride = stride < 2 ? stride * stride : stride * (parameter_ == Parameter::power ? 2 : 1);
    }
    return {near, near};
  }

  /// Whether the formulas may be wrong in a way that the default receiver can show.
  bool in_doubt(const Trial& trial) const {
    const bool simulable = options_.estimator == Estimator::amp && !options_.many_antennas &&
                           options_.subspace_energy == 1;
    return options_.confirm && simulable && !trial.prediction.caveat.empty() &&
           (targets_.missed_detection || targets_.false_alarm || targets_.wrong_choice) &&
           room_to_rehearse(trial.model) >= 1;
  }

  bool whole() const {
    return parameter_ == Parameter::pilot_length || parameter_ == Parameter::antennas;
  }

  bool growing_gains() const {
    return options_.symbol_power && parameter_ == Parameter::pilot_length;
  }

  double within(double value, double a, double b) const {
    return std::clamp(whole() ? unit_ * std::floor(value / unit_) : value, std::min(a, b),
                      std::max(a, b));
  }

  Trial judge(double value) const {
    Model model = vary(model_, parameter_, value);
    if (growing_gains()) model = vary(model, Parameter::power, value / model_.pilot_length());
    Trial trial(value, model, targets_, options_);
    if (rehearsing_ && trial.meets() && in_doubt(trial)) trial.rehearse(targets_, options_);
    return trial;
  }

  Edge bisect(Trial good, Trial bad, Pace pace) const {
    while (std::abs(good.value - bad.value) > (whole() ? unit_ : pace.tolerance * good.value)) {
      Trial middle = judge(within((good.value + bad.value) / 2, good.value, bad.value));
      (middle.meets() ? good : bad) = std::move(middle);
    }
    return {std::move(good), std::move(bad)};
  }

  /// Why even the most favourable value fails.
  const char* obstacle(const Trial& trial) const {
    const GroupPrediction& group = trial.prediction.groups[trial.worst.group];
    const auto unheard = [](const GroupPrediction& cohort) {
      return cohort.gain.minCoeff() * cohort.mean_load.snr.maxCoeff() == 0;
    };
    if (std::ranges::any_of(cohorts_of(group), unheard)) {
      return "some of its devices have no gain";
    }
    switch (parameter_) {
      case Parameter::pilot_length:
        return "noise limits it, not interference, so it needs more power";
      case Parameter::power:
        return "interference limits it, not noise, so it needs a longer pilot";
      case Parameter::activity:
        return "it fails even without interference, so it needs more power";
      default:
        return model_.isotropic() ? "it needs more power or a longer pilot"
                                  : "the covariances describe no larger array";
    }
  }

  Dimensioning conclude(const Edge& edge) const {
    const auto& [result, limit] = edge;
    const Trial::Figure& worst = limit.worst;
    std::ostringstream reason;
    if (!result.meets()) {
      reason << "Nothing meets the targets: even at ";
    } else {
      reason << (limit.meets() ? "Every value tried meets the targets; at " : "At ");
    }
    reason.precision(whole() ? 10 : 7);
    reason << name_of(parameter_) << " = " << limit.value << ", group " << worst.group;
    if (const std::string& name = model_.groups()[worst.group].name; !name.empty()) {
      reason << " (" << name << ")";
    }
    reason.precision(whole() || !result.meets() || !options_.large_system ? 4 : 8);
    reason << " has " << worst.name << " " << worst.value
           << (worst.simulated ? " in simulation" : "") << " against the target " << worst.target;
    if (!result.meets()) reason << "; " << obstacle(result);
    reason << ".";
    return {.feasible = result.meets(),
            .value = result.value,
            .limiting_group = worst.group,
            .limiting_target = worst.name,
            .reason = reason.str(),
            .converged = result.prediction.converged && limit.prediction.converged,
            .confirmed = result.meets() && result.rehearsed,
            .model = result.model,
            .prediction = result.prediction,
            .thresholds = result.thresholds};
  }

  const Model& model_;
  Parameter parameter_;
  const Targets& targets_;
  const DimensionOptions& options_;
  double cheapest_ = 0, richest_ = 0;
  double unit_ = 1;  ///< Of a parameter that is whole.
  bool rehearsing_ = false;
};

}  // namespace

Dimensioning dimension(const Model& model, Parameter parameter, const Targets& targets,
                       const DimensionOptions& options) {
  require(
      targets.missed_detection || targets.false_alarm || targets.channel_error ||
          targets.wrong_choice,
      "there is no target; expected missed_detection, false_alarm, channel_error or wrong_choice");
  for (const auto& [name, target] : {std::pair{"missed_detection", targets.missed_detection},
                                     {"false_alarm", targets.false_alarm},
                                     {"channel_error", targets.channel_error},
                                     {"wrong_choice", targets.wrong_choice}}) {
    const double value = target.value_or(0.5);
    require(value > 0 && value < 1, name, " is ", value,
            "; expected a linear ratio between 0 and 1, not decibels");
  }
  require(!targets.wrong_choice || model.choices() > 1,
          "wrong_choice is a target, but the model has one choice; expected several");
  require(parameter != Parameter::activity || options.active.empty(),
          "active fixes the number of active devices, so the activity cannot be solved for");
  return Search(model, parameter, targets, options).run();
}

}  // namespace grantfree
