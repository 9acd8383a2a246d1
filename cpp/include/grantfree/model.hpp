#pragma once

#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "grantfree/types.hpp"

namespace grantfree {

/// Sizes past these are refused before anything is allocated.
namespace limits {
inline constexpr Index devices = 100'000'000;
inline constexpr Index groups = 100'000;
/// Choices times paths. The columns of all devices together have the limit of `devices`.
inline constexpr Index columns = 65'536;
inline constexpr Index paths = 1024;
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

/// A large value that never changes, so that its copies share it. It starts empty.
template <class Value>
class Constant {
 public:
  Constant() = default;
  template <class From, class = std::enable_if_t<std::is_convertible_v<From, Value>>>
  Constant(From&& value) : value_(std::make_shared<const Value>(std::forward<From>(value))) {}

  const Value& operator*() const {
    static const Value empty;
    return value_ ? *value_ : empty;
  }
  const Value* operator->() const { return &**this; }
  /// Whether one is a copy of the other.
  bool shares(const Constant& other) const { return value_ == other.value_; }

 private:
  std::shared_ptr<const Value> value_;
};

/// Devices that are reported together. An active device has the channel
/// h ~ CN(0, gain * covariance).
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

  /// Empty, or an activity for each device. A model then sets `activity` to their mean.
  Vector<double> device_activity;
  /// Empty, or devices x access points: linear powers that multiply `gain` at each point.
  Constant<Matrix<double>> link_gain;
  /// Empty, or a covariance for each device in place of `covariance`.
  Constant<std::vector<Matrix<Complex>>> device_covariance;

  bool isotropic() const { return covariance.size() == 0 && device_covariance->empty(); }
  double activity_of(Index device) const {
    return device_activity.size() == 0 ? activity : device_activity[device];
  }
  double gain_of(Index device) const { return gain[gain.size() == 1 ? 0 : device]; }
  double gain_of(Index device, Index point) const {
    return gain_of(device) * (link_gain->size() == 0 ? 1 : (*link_gain)(device, point));
  }
};

/// Antennas in one place. Channels are independent from one access point to the next.
struct AccessPoint {
  Index antennas = 1;
  double noise_variance = 1;  ///< Per antenna and pilot symbol, in the unit of the gains.
};

/// The columns of the pilots that each device has, choice by choice. An active device picks one
/// choice, all being equally likely, and is heard over all the paths of that choice. Each path has
/// its own, independent channel.
struct Signature {
  Index choices = 1;
  std::vector<double> paths{1};  ///< The share of the device's gain on each; at least 0.
  /// Whether the choices are a grid, such as of offsets, for which there is no theory. With several
  /// paths, it also tells a receiver that these describe a whole cell of the grid.
  bool grid = false;

  Index columns() const { return choices * static_cast<Index>(paths.size()); }
};

/// The uplink Y = F S + W, checked and immutable. Copies are cheap and may be shared by threads.
/// Devices are numbered group by group, and antennas point by point.
class GRANTFREE_API Model {
 public:
  /// Shares the antennas evenly among the access points. Throws std::invalid_argument, naming the
  /// argument, for anything out of range.
  Model(std::vector<Group> groups, Index antennas, Index pilot_length, double noise_variance = 1.0,
        Index access_points = 1, Signature signature = {});
  Model(std::vector<Group> groups, std::vector<AccessPoint> access_points, Index pilot_length,
        Signature signature = {});

  /// As the constructors, but covariances that this model already has are not factorised again.
  Model replace(std::vector<Group> groups, std::vector<AccessPoint> access_points,
                Index pilot_length, Signature signature) const;
  /// This and the following keep the signature.
  Model replace(std::vector<Group> groups, std::vector<AccessPoint> access_points,
                Index pilot_length) const {
    return replace(std::move(groups), std::move(access_points), pilot_length, signature());
  }
  /// The access points keep their shares of the antennas and of the noise.
  Model replace(std::vector<Group> groups, Index antennas, Index pilot_length,
                double noise_variance) const;
  /// The same, changing only the groups.
  Model with_groups(std::vector<Group> groups) const {
    return replace(std::move(groups), access_points(), pilot_length_);
  }
  /// The same, changing only the activity, to one value for each of all devices.
  Model with_activity(const Vector<double>& activity) const;

  const std::vector<Group>& groups() const { return shared_->groups; }
  const std::vector<AccessPoint>& access_points() const { return shared_->access_points; }
  /// Of all access points together.
  Index antennas() const { return shared_->first_antenna.back(); }
  Index pilot_length() const { return pilot_length_; }
  /// The mean over all antennas.
  double noise_variance() const { return noise_variance_; }
  Index devices() const { return shared_->first_device.back(); }
  const Signature& signature() const { return shared_->signature; }
  Index choices() const { return signature().choices; }
  const std::vector<double>& paths() const { return signature().paths; }
  /// Of each device.
  Index columns() const { return signature().columns(); }
  Index first_device(Index group) const { return shared_->first_device[group]; }
  Index first_antenna(Index point) const { return shared_->first_antenna[point]; }

  /// Whether every group is isotropic, at each access point.
  bool isotropic() const;
  /// Whether there are several access points. Only then does a group keep a `link_gain`.
  bool distributed() const { return access_points().size() > 1; }

  /// A, antennas x rank, with covariance = A A^H up to the rounding of the covariance. Its columns
  /// are orthogonal and fall in norm. Empty for an isotropic group. `device` counts within the
  /// group, and matters only if each has its own covariance.
  const Matrix<Complex>& factor(Index group, Index device = 0) const {
    const auto& factors = *shared_->factors[group];
    return factors[factors.size() == 1 ? 0 : device];
  }

 private:
  struct Shared {
    std::vector<Group> groups;
    std::vector<AccessPoint> access_points;
    Signature signature;
    std::vector<Constant<std::vector<Matrix<Complex>>>> factors;
    std::vector<Vector<double>> peaks;  ///< Per group and device: the largest SNR at a gain of 1.
    std::vector<Index> first_device, first_antenna;
  };

  Model(const Shared& earlier, std::vector<Group> groups, std::vector<AccessPoint> access_points,
        Index pilot_length, Signature signature);

  std::shared_ptr<const Shared> shared_;
  Index pilot_length_;
  double noise_variance_ = 0;
};

/// Whether the two have the same antennas and the same noise.
inline bool operator==(const AccessPoint& one, const AccessPoint& other) {
  return one.antennas == other.antennas && one.noise_variance == other.noise_variance;
}

}  // namespace grantfree
