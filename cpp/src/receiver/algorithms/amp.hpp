#pragma once

#include <memory>

#include "receiver/algorithms/inference.hpp"

namespace grantfree::receiver {

/// Approximate message passing. With the effective noise S = noise I + G, it repeats
///
///     O += S^-1 (Y - F X - noise O)     X = E[s | X + S F^H O]     G = sum of Cov(s) / T
///
/// damping G, O and the inner X together.
std::unique_ptr<Inference> make_amp(const Context& context, const Prior& prior);

}  // namespace grantfree::receiver
