#pragma once

#include "receiver/budget.hpp"
#include "receiver/posterior.hpp"
#include "receiver/slot.hpp"

namespace grantfree::receiver {

/// The constant inputs of one run.
struct Task {
  const Slot& slot;
  const Prior& prior;  ///< Has the modes of the prior that the algorithm was built for.
  Budget budget;       ///< Its iterations are set.
  double damping;      ///< For EP, unless the options fix it.
};

/// An algorithm that turns a slot into a posterior. It owns scratch memory and no results.
class Inference {
 public:
  virtual ~Inference() = default;
  virtual void run(const Task& task, Posterior& result) = 0;
};

}  // namespace grantfree::receiver
