#include "grantfree/dimension.hpp"

#include <algorithm>
#include <cmath>

#include "theory/arguments.hpp"
#include "theory/parameter.hpp"

namespace grantfree {
namespace {

/// A value, judged against the targets.
struct Trial {
  bool meets() const { return excess <= 1; }

  double value;
  Model model;
  Prediction prediction;
  Vector<double> thresholds = {};
  // The figure that comes out worst against its target.
  double excess = -1, figure = 0, target = 0;
  Index group = 0;
  const char* name = "";
};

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
        cheapest_ = 1, richest_ = model.isotropic() ? limits::antennas : model.antennas();
        break;
      case Parameter::power:
        cheapest_ = std::min(1e-12 / snr, 1.0), richest_ = std::max(1e12 / snr, 1.0);
        break;
      case Parameter::activity:
        cheapest_ = 1, richest_ = 1e-12;
    }
  }

  Dimensioning run() const {
    // Walks from the model's own value in growing strides until the verdict changes.
    Trial near = judge(within(value_of(model_, parameter_), cheapest_, richest_));
    const double end = near.meets() ? cheapest_ : richest_;
    for (double stride = 2; near.value != end;) {
      const double value = end > near.value ? near.value * stride : near.value / stride;
      Trial far = judge(within(value, near.value, end));
      if (far.meets() != near.meets()) {
        return near.meets() ? bisect(std::move(near), std::move(far))
                            : bisect(std::move(far), std::move(near));
      }
      near = std::move(far);
      if (parameter_ == Parameter::power) stride *= 2;
    }
    return conclude(near, near, near.meets() ? "Every value tried meets the targets; at " : "");
  }

 private:
  bool whole() const {
    return parameter_ == Parameter::pilot_length || parameter_ == Parameter::antennas;
  }

  bool growing_gains() const {
    return options_.symbol_power && parameter_ == Parameter::pilot_length;
  }

  double within(double value, double a, double b) const {
    return std::clamp(whole() ? std::floor(value) : value, std::min(a, b), std::max(a, b));
  }

  Trial judge(double value) const {
    Model model = vary(model_, parameter_, value);
    if (growing_gains()) model = vary(model, Parameter::power, value / model_.pilot_length());
    Trial trial{value, model, predict(model, options_)};
    trial.thresholds.resize(std::ssize(model.groups()));
    const bool both = targets_.missed_detection && targets_.false_alarm;
    for (Index g = 0; g < trial.thresholds.size(); ++g) {
      const GroupPrediction& group = trial.prediction.groups[g];
      const double threshold = trial.thresholds[g] =
          both ? group.threshold_for(*targets_.false_alarm) : group.least_error_threshold();
      const auto compare = [&](const char* name, double figure, double target) {
        // A group that never transmits has nothing to detect or estimate.
        if (group.activity == 0) figure = 0;
        if (figure / target <= trial.excess) return;
        trial.excess = figure / target, trial.figure = figure, trial.target = target;
        trial.group = g, trial.name = name;
      };
      if (targets_.missed_detection) {
        compare("missed_detection", group.missed_detection(threshold), *targets_.missed_detection);
      } else if (targets_.false_alarm) {
        compare("false_alarm", group.false_alarm(threshold), *targets_.false_alarm);
      }
      if (targets_.channel_error) {
        compare("channel_error", group.channel_nmse, *targets_.channel_error);
      }
    }
    return trial;
  }

  Dimensioning bisect(Trial good, Trial bad) const {
    while (std::abs(good.value - bad.value) > (whole() ? 1 : 1e-6 * good.value)) {
      Trial middle = judge(within((good.value + bad.value) / 2, good.value, bad.value));
      (middle.meets() ? good : bad) = std::move(middle);
    }
    return conclude(good, bad, "At ");
  }

  /// Why even the most favourable value fails.
  const char* obstacle(const Trial& trial) const {
    const GroupPrediction& group = trial.prediction.groups[trial.group];
    if (group.gain.minCoeff() * group.snr.maxCoeff() == 0) {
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

  Dimensioning conclude(const Trial& result, const Trial& limit, const char* opening) const {
    std::ostringstream reason;
    reason.precision(7);
    if (!result.meets()) reason << "Nothing meets the targets: even at ";
    reason << opening << name_of(parameter_) << " = ";
    if (whole()) reason.precision(10);
    reason << limit.value;
    reason.precision(whole() || !result.meets() ? 4 : 8);
    reason << ", group " << limit.group;
    if (const std::string& name = model_.groups()[limit.group].name; !name.empty()) {
      reason << " (" << name << ")";
    }
    reason << " has " << limit.name << " " << limit.figure << " against the target "
           << limit.target;
    if (!result.meets()) reason << "; " << obstacle(result);
    reason << ".";
    return {result.meets(),   result.value,
            limit.group,      limit.name,
            reason.str(),     result.prediction.converged && limit.prediction.converged,
            result.model,     result.prediction,
            result.thresholds};
  }

  const Model& model_;
  Parameter parameter_;
  const Targets& targets_;
  const DimensionOptions& options_;
  double cheapest_ = 0, richest_ = 0;
};

}  // namespace

Dimensioning dimension(const Model& model, Parameter parameter, const Targets& targets,
                       const DimensionOptions& options) {
  require(targets.missed_detection || targets.false_alarm || targets.channel_error,
          "there is no target; expected missed_detection, false_alarm or channel_error");
  for (const auto& [name, target] : {std::pair{"missed_detection", targets.missed_detection},
                                     {"false_alarm", targets.false_alarm},
                                     {"channel_error", targets.channel_error}}) {
    const double value = target.value_or(0.5);
    require(value > 0 && value < 1, name, " is ", value,
            "; expected a linear ratio between 0 and 1, not decibels");
  }
  return Search(model, parameter, targets, options).run();
}

}  // namespace grantfree
