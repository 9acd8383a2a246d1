#pragma once

#include "theory/block.hpp"

namespace grantfree {

/// The relative error of the noise covariance at which a fixed point counts as found.
inline constexpr double full_tolerance = 1e-8;

/// A fixed point of one block.
struct Solution {
  double free_entropy() const { return point.free_entropy(pilot_length); }
  bool converged() const { return uncertainty < 1e-6; }

  Point point;
  double pilot_length;
  double uncertainty;  ///< Estimated relative error of the noise covariance.
};

/// The stable fixed point at which state evolution ends. Each step takes as many iterations of the
/// linearised recursion as stay within a trust region: it follows the path of the plain recursion,
/// does not crawl near a threshold, and ends as Newton's method.
Solution relax(const Block& block, double pilot_length, Point start,
               double tolerance = full_tolerance);

/// A fixed point near `start`, stable or not, if Newton's method converges.
Solution polish(const Block& block, double pilot_length, Point start);

/// Whether the largest eigenvalue of the linearised recursion is below 1.
bool stable(const Block& block, const Solution& solution);

/// The largest difference in a group's log SNR.
double distance(const Point& a, const Point& b);

}  // namespace grantfree
