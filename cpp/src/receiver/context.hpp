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

  template <class Real>
  Algebra<Real> algebra() const {
    return {variant, team};
  }
};

}  // namespace grantfree::receiver
