#pragma once

#include "grantfree/model.hpp"
#include "receiver/context.hpp"
#include "receiver/slot.hpp"

namespace grantfree::receiver {

/// The MMSE estimate of all channels given who is active, in the model's units. No link or mode of
/// any weight is left out.
Matrix<Complex> estimate_known(const Context& context, const Model& model, const Slot& slot,
                               const Vector<bool>& active, const Vector<Index>& choice);

}  // namespace grantfree::receiver
