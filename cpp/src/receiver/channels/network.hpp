#pragma once

#include <vector>

#include "grantfree/model.hpp"
#include "receiver/pilots/pilots.hpp"

namespace grantfree::receiver {

/// A device in a layer that hears it. In the rows that results have for each device, it has a
/// scalar at `place`, or the layer's `width` antennas from `column`.
struct Link {
  Id device, layer, place, column, width;
  /// Its row, place and column in LayeredGaussians. A network has a single row there, with the
  /// links of each point side by side.
  Id row, cell, offset;
  double share;  ///< The gain in this layer, over the device's.
};
using LinkList = std::span<const Link>;

/// The links that matter between the devices and several access points. Every other link adds only
/// its mean power to its point's noise. Gains are for pilots of unit norm, over that point's stated
/// noise.
class Network {
 public:
  struct Point {
    Id first, antennas;
    double amplitude;  ///< Of its noise, relative to the model's mean.
    double weight;     ///< What a unit of power here adds to the mean over all antennas.
    Index links = 0;
    double peak = 0;  ///< An upper estimate of the power along any one pilot.
  };

  /// Keeps every link that has any gain, unless it may `prune`.
  Network(const Model& model, const Pilots& pilots, bool prune);
  /// The links of some devices of `whole`.
  Network(const Network& whole, DeviceList devices);

  /// Whether that model has the same links, as it usually does if only activities differ.
  bool serves(const Model& model) const;
  /// Each point's mean power per symbol from the links that were left out, at these activities.
  Eigen::VectorXd background(const Pilots& pilots, const Eigen::VectorXd& activity) const;

  /// In the order of their points.
  LinkList links(Id device) const {
    return LinkList(links_).subspan(first_[device], first_[device + 1] - first_[device]);
  }
  Index size() const { return std::ssize(links_); }

  std::vector<Point> points;
  /// Per device: the mean power over all antennas, and the part of it in links that were left out.
  Eigen::VectorXd gain, unheard;
  Index places = 1, columns = 1;  ///< The most that any device needs.

  Index coefficients = 0;  ///< The antennas of all links together.

 private:
  /// The noise and interference at each point if it were known who is active.
  Eigen::ArrayXd least_noise(const Pilots& pilots) const;

  /// Gives the links their cells and offsets.
  void arrange();

  Model model_;
  std::vector<Link> links_;
  std::vector<Index> first_{0};
};

}  // namespace grantfree::receiver
