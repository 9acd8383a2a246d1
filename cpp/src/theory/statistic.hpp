#pragma once

#include "grantfree/prediction.hpp"
#include "numerics/gamma_sum.hpp"
#include "numerics/roots.hpp"

namespace grantfree {

/// The laws of a device's log-likelihood ratio, as functions of its gain.
///
/// The ratios of its choices are independent, so a test of the best one has exact error rates. The
/// device's own ratio, the log of the mean of their exponentials, is taken as a function of the
/// best one, by giving the others their mean below it.
class Statistic {
 public:
  explicit Statistic(const GroupPrediction& group);

  double log_missed_detection(double gain, double threshold);
  double log_false_alarm(double gain, double threshold);
  double threshold(double gain, double false_alarm);
  /// When the best choice is tested at the threshold that gives the device this rate.
  double log_missed_detection_at(double gain, double false_alarm);
  /// That the best choice of an active device is not the one it sent, to this relative error.
  double log_wrong_choice(double gain, double tolerance);

 private:
  void set_gain(double gain);

  // The laws of one choice's ratio plus `offset_`, which is its energy.
  GammaSum sent() const;
  GammaSum silent() const;

  double log_all_below(double energy) const;
  double energy_for(double false_alarm) const;
  /// The device's ratio if its best choice has this energy, and its slope.
  Tangent ratio_at(double energy) const;
  double energy_at(double ratio) const;

  double choices_;
  Vector<double> snr_, multiplicity_;  // Of the modes of all paths, at gain 1.
  Vector<double> sent_, silent_;
  double offset_ = 0;
};

}  // namespace grantfree
