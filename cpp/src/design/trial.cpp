#include "design/trial.hpp"

#include "design/rehearsal.hpp"

namespace grantfree {

Trial::Trial(double value, Model varied, const Targets& targets, const PredictionOptions& options)
    : value(value),
      model(std::move(varied)),
      prediction(predict(model, options)),
      thresholds(std::ssize(model.groups())) {
  const auto &missed = targets.missed_detection, &alarm = targets.false_alarm;
  for (Index g = 0; g < thresholds.size(); ++g) {
    const GroupPrediction& group = prediction.groups[g];
    GroupPrediction::Threshold threshold;
    if (missed && alarm) threshold = group.threshold_for(*alarm);
    thresholds[g] = threshold.value_or(group.least_error_threshold());
    if (missed) {
      compare({g, "missed_detection", group.missed_detection(threshold), *missed});
    } else if (alarm) {
      compare({g, "false_alarm", group.false_alarm(threshold), *alarm});
    }
    // The design must also hold for a receiver that is given the rate instead of the thresholds.
    if (missed && alarm && !options.large_system) {
      compare({g, "missed_detection", group.missed_detection_at(*alarm), *missed});
    }
    if (targets.channel_error) {
      compare({g, "channel_error", group.channel_nmse, *targets.channel_error});
    }
    if (targets.wrong_choice) {
      compare({g, "wrong_choice", group.wrong_choice(), *targets.wrong_choice});
    }
  }
}

void Trial::rehearse(const Targets& targets, const PredictionOptions& options) {
  // Thresholds that aim at the false-alarm target land on either side of it.
  constexpr double aiming_error = 1.25;
  const double missed = targets.missed_detection.value_or(1);
  const double alarm =
      targets.false_alarm ? *targets.false_alarm * (missed < 1 ? aiming_error : 1) : 1;
  const double wrong = targets.wrong_choice.value_or(1);
  const auto run = [&](ReceiverOptions receiver) {
    receiver.per_group = options.per_group;
    const Rehearsal rates =
        grantfree::rehearse(model, options.active, receiver, missed, alarm, wrong);
    for (Index g = 0; g < thresholds.size(); ++g) {
      if (targets.missed_detection) {
        compare({g, "missed_detection", rates.missed_detection[g], missed, true});
      }
      if (targets.wrong_choice) compare({g, "wrong_choice", rates.wrong_choice[g], wrong, true});
      if (rates.false_alarm[g] > alarm) {
        compare({g, "false_alarm", rates.false_alarm[g], targets.false_alarm.value_or(1), true});
      }
    }
  };
  ReceiverOptions by_rate, by_threshold;
  if (targets.missed_detection && targets.false_alarm) {
    by_rate.false_alarm = {*targets.false_alarm};
    by_threshold.threshold.assign(thresholds.begin(), thresholds.end());
    run(by_rate);
  }
  if (meets()) run(by_threshold);
  rehearsed = true;
}

void Trial::compare(Figure figure) {
  // A group that never transmits has nothing to detect or estimate.
  if (prediction.groups[figure.group].activity == 0) figure.value = 0;
  if (figure.excess() > worst.excess()) worst = figure;
}

}  // namespace grantfree
