#pragma once

#include <array>
#include <span>

#include "grantfree/receiver_options.hpp"
#include "receiver/tuning.hpp"

namespace grantfree::receiver {

/// All that the plan knows of a problem.
struct Sizes {
  Index devices = 0, pilot_length = 0, antennas = 0;
  Index layers = 1;
  double rank = 0;        ///< Of a channel, on average over the devices.
  double load = 0;        ///< Modes of active devices above the noise, per sample that hears them.
  bool coherent = false;  ///< See Likeness.
  Index spread = 1;       ///< Likewise.
  Index groups = 1;       ///< Of the channels.
  Index senders = devices;
  bool fourier = false;  ///< Whether a Search plans for each of its shortlists.
  Index links = 0;       ///< At least 1 if the layers are the access points of a network.
};

struct Attempt {
  Attempt resuming() const { return {algorithm, iterations, damping, true, always}; }
  Attempt regardless() const { return {algorithm, iterations, damping, resumes, true}; }

  Algorithm algorithm;
  int iterations;        ///< Its limit, unless the options name both algorithm and limit.
  double damping = 0;    ///< Of EP.
  bool resumes = false;  ///< Whether it starts from the best result so far, or from the prior.
  bool always = false;   ///< Whether it is made although that result can be trusted.
};

inline constexpr Attempt plain_ep{.algorithm = Algorithm::ep,
                                  .iterations = tuning::plan::ep_iterations,
                                  .damping = tuning::plan::ep_dampings[0]};

/// The runs that a slot may get, in order.
struct Plan {
  std::span<const Attempt> attempts() const { return std::span(list).first(count); }
  void add(const Attempt& attempt) { list.at(count++) = attempt; }
  bool uses(Algorithm algorithm) const;

  std::array<Attempt, 6> list{};
  size_t count = 0;
  bool affords_exact = false;  ///< Whether the exact covariance over pilot symbols may be used.
  /// Whether EP is so much dearer than AMP that it is no remedy for a slot in which AMP stalls.
  bool ep_is_dear = false;
  /// Whether it may improve on a slot in which AMP converges.
  bool ep_sees_more = true;
  bool nominates = false;        ///< Whether AMP finds the candidates for a named exact algorithm.
  bool own_covariances = false;  ///< Whether few devices, if any, share one.
  double ep_work = 0;            ///< Of a sweep over all devices.
};

/// Throws std::invalid_argument if the options name an algorithm that these sizes do not allow.
Plan make_plan(const Sizes& sizes, const ReceiverOptions& options);

}  // namespace grantfree::receiver
