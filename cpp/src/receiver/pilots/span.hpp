#pragma once

#include "receiver/pilots/pilots.hpp"

namespace grantfree::receiver {

/// The few dimensions that some pilots span: each is `coefficients` times `basis`, but for a part
/// that is negligible at its power.
template <class Real>
struct Span {
  Panel<Real> basis;         ///< Orthonormal rows.
  Panel<Real> coefficients;  ///< A row for each pilot.
};

/// `power` is that of each device's strongest mode, over the noise.
template <class Real>
Span<Real> find_span(const Algebra<double>& algebra, const Pilots& pilots, DeviceList devices,
                     const Eigen::VectorXd& power);

}  // namespace grantfree::receiver
