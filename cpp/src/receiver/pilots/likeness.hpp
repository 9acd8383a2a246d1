#pragma once

#include <vector>

#include "receiver/devices.hpp"

namespace grantfree::receiver {

/// How alike the pilots are. All pairs would cost devices^2, so coherence comes from a sample of
/// the pilots against all, and equal pilots from sorting their projections.
struct Likeness {
  Likeness() = default;
  /// `rows` holds the pilots at unit norm.
  template <class Real>
  Likeness(const Panel<Real>& rows, const Eigen::VectorXd& norms, Layout layout);

  /// The squared overlap above which one of so many pairs makes pilots of this length coherent.
  static double most_by_chance(double pairs, Index length);

  /// A pilot that is `phase` times that of the device `first`, which stands for all such.
  struct Twin {
    Id device, first;
    Complex phase;
  };

  /// Whether some pairs, or the pairs on average, are much more alike than independent ones. The
  /// columns of one sender do not count, and a path counts by its share of the power.
  bool coherent = false;
  /// The relative variance of the squared overlaps: 1 for complex pilots, and 2 for real ones. The
  /// devices' own noise levels then scatter as they would with twice the antennas.
  Index spread = 1;
  /// Those that several senders have, in the order of the devices, with each `first` itself.
  std::vector<Twin> twins;
};

}  // namespace grantfree::receiver
