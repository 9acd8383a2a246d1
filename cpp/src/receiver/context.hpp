#pragma once

#include "grantfree/receiver_options.hpp"
#include "receiver/pilots/pilots.hpp"

namespace grantfree::receiver {

/// What stays the same from slot to slot and from one prior to the next. It outlives its users.
struct Context {
  Pilots pilots;
  const ReceiverOptions& options;
  const kernels::Variant& variant;
  kernels::Team& team;

  /// The share of its usual bounds by which EP may cut corners: less for a tighter tolerance.
  double slack() const {
    const double usual = tuning::ep::usual_tolerance;
    return options.screening ? std::min(options.tolerance.value_or(usual) / usual, 1.0) : 0;
  }

  template <class Real>
  Algebra<Real> algebra() const {
    return {variant, team};
  }
};

}  // namespace grantfree::receiver
