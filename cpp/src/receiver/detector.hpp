#pragma once

#include "receiver/false_alarm.hpp"
#include "receiver/slot_learner.hpp"
#include "receiver/solver.hpp"

namespace grantfree::receiver {

/// One joint problem from slot to decisions: solves it, learns from it, and checks the model.
class Detector {
 public:
  struct Decisions {
    bool* active;
    double *llr, *probability, *activity;
  };

  /// Its groups are those of the options from `first_group`.
  Detector(Context context, Index first_group);
  Detector(const Detector&) = delete;

  /// The report's noise variance is in the units of the prior.
  Report detect(const Slot& slot, const Decisions& decisions);

  /// Of the last slot; null if there are no channels to report.
  const Estimator* estimator() const { return solver_.estimator(); }
  double effective_noise() const { return effective_noise_; }

  /// Takes new gains and activities, or returns false if the prior needs a new detector.
  bool update(const Prior& prior);

 private:
  /// Repeats the first attempt until the learnt values agree with its result.
  Outcome learn(const Slot& slot, Report& report);
  bool contradicts_model(const Outcome& outcome) const;
  void decide(bool* active);

  Context context_;
  Prior stated_;
  Index first_group_;
  Layers layers_;
  Solver solver_;
  SlotLearner learner_;
  std::vector<FalseAlarmTest> tests_;
  double effective_noise_ = 1;
};

}  // namespace grantfree::receiver
