#pragma once

#include <memory>

#include "receiver/algorithms/inference.hpp"
#include "receiver/channels/layers.hpp"

namespace grantfree::receiver {

/// AMP over the links of a network, with an effective noise for each access point. `layers` must
/// outlive it.
std::unique_ptr<Inference> make_network_amp(const Context& context, const Prior& prior,
                                            const Layers& layers);

}  // namespace grantfree::receiver
