#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "grantfree/types.hpp"

namespace grantfree {

/// Sizes past these are refused before anything is allocated.
namespace limits {
inline constexpr Index devices = 100'000'000;
inline constexpr Index groups = 100'000;
inline constexpr Index antennas = 4096;
inline constexpr Index pilot_length = 100'000'000;
/// Elements of any one array: pilots, a received block, channel estimates or a batch of them.
inline constexpr Index elements = 2'000'000'000;
/// Elements of the pilot_length x pilot_length covariances that EP and covariance ML keep: one,
/// or one per antenna if any group is correlated.
inline constexpr Index exact_covariance = Index(1) << 28;
/// Gain times the mean diagonal of the covariance, over the noise variance.
inline constexpr double snr = 1e20;
}  // namespace limits

/// Devices that share an activity and the shape of their channel covariance: an active device has
/// the channel h ~ CN(0, gain * covariance).
struct Group {
  Group(Index devices, double activity, Vector<double> gain, Matrix<Complex> covariance = {})
      : devices(devices),
        activity(activity),
        gain(std::move(gain)),
        covariance(std::move(covariance)) {}
  Group(Index devices, double activity, double gain = 1.0, Matrix<Complex> covariance = {})
      : Group(devices, activity, Vector<double>::Constant(1, gain).eval(), std::move(covariance)) {}

  Index devices;               ///< At least 1.
  double activity;             ///< Probability that a device transmits in a slot, in [0, 1].
  Vector<double> gain;         ///< Linear power, at least 0: one for all devices, or one each.
  Matrix<Complex> covariance;  ///< antennas x antennas, E[h h^H] at gain 1; empty for the identity.
  std::string name;            ///< For messages; may be empty.

  bool isotropic() const { return covariance.size() == 0; }
  double gain_of(Index device) const { return gain[gain.size() == 1 ? 0 : device]; }
};

/// The uplink Y = F S + W, checked and immutable. Copies are cheap and may be shared by threads.
/// Devices are numbered group by group.
class GRANTFREE_API Model {
 public:
  /// Throws std::invalid_argument, naming the argument, for anything out of range.
  Model(std::vector<Group> groups, Index antennas, Index pilot_length, double noise_variance = 1.0);

  /// As the constructor, but covariances that this model already has are not factorised again.
  Model replace(std::vector<Group> groups, Index antennas, Index pilot_length,
                double noise_variance) const;
  /// The same, changing only the groups.
  Model with_groups(std::vector<Group> groups) const {
    return replace(std::move(groups), antennas_, pilot_length_, noise_variance_);
  }

  const std::vector<Group>& groups() const { return shared_->groups; }
  Index antennas() const { return antennas_; }
  Index pilot_length() const { return pilot_length_; }
  double noise_variance() const { return noise_variance_; }
  Index devices() const { return shared_->first_device.back(); }
  Index first_device(Index group) const { return shared_->first_device[group]; }

  /// Whether every group is isotropic.
  bool isotropic() const;

  /// A, antennas x rank, with covariance = A A^H up to the rounding of the covariance. Its columns
  /// are orthogonal and fall in norm. Empty for an isotropic group.
  const Matrix<Complex>& factor(Index group) const { return shared_->factors[group]; }

 private:
  struct Shared {
    std::vector<Group> groups;
    std::vector<Matrix<Complex>> factors;
    std::vector<Index> first_device;
  };

  Model(const Shared& earlier, std::vector<Group> groups, Index antennas, Index pilot_length,
        double noise_variance);

  std::shared_ptr<const Shared> shared_;
  Index antennas_, pilot_length_;
  double noise_variance_;
};

}  // namespace grantfree
