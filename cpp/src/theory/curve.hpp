#pragma once

#include <functional>
#include <map>

#include "numerics/chebyshev.hpp"
#include "theory/block.hpp"

namespace grantfree {

/// The sums over the devices of a scalar block as functions of log(noise), interpolated piece by
/// piece as they are asked for. More power only shifts them, so one table serves every power.
class LoadTable {
 public:
  struct Sums {
    double load;         ///< The MMSE of one mode, in units of the noise.
    double slope;        ///< Of the load against log(noise).
    double information;  ///< Per dimension.
  };

  explicit LoadTable(const Block& block);
  LoadTable(const LoadTable&) = delete;
  LoadTable& operator=(const LoadTable&) = delete;

  Sums operator()(double log_noise);

  /// The sum of activity * SNR, and the largest SNR, at unit noise.
  double energy() const { return energy_; }
  double largest_snr() const { return largest_snr_; }
  double smooth_range() const { return total_.width; }

 private:
  struct Pieces {
    Eigen::Array3d operator()(double x);

    std::function<Eigen::Array3d(double)> function;
    double width = 2;
    std::map<Index, Chebyshev<3>> pieces = {};
  };

  struct Term {
    Pieces* device;
    double log_snr, devices;
  };

  std::map<double, Pieces> device_by_activity_;
  std::vector<Term> terms_;
  Pieces total_;
  double energy_ = 0, largest_snr_ = 0;
};

/// Every fixed point of a scalar block lies on the curve T(x) = load(x) / (1 - exp(-x)), where x is
/// the log of the noise. It falls where they are stable, so its extrema are the thresholds.
class Curve {
 public:
  struct Crossing {
    double log_noise;
    double free_entropy;  ///< Up to a positive factor.
    double nmse;
    std::size_t branch;  ///< The number of turning points below it: even if stable.
  };

  explicit Curve(LoadTable& table, double power = 1);

  /// Rising values of x: a minimum of T and then a maximum for each transition.
  const std::vector<double>& turning_points() const { return turning_points_; }
  double pilot_length(double log_noise) const;

  /// In order of rising noise; never empty.
  std::vector<Crossing> fixed_points(double pilot_length) const;

 private:
  LoadTable::Sums sums(double log_noise) const { return table_(log_noise - log_power_); }

  LoadTable& table_;
  double log_power_;
  std::vector<double> turning_points_;
};

}  // namespace grantfree
