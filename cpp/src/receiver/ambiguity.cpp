#include "receiver/ambiguity.hpp"

#include <cmath>
#include <utility>

#include "receiver/diagnosis.hpp"

namespace grantfree::receiver {

Ambiguity::Ambiguity(const Context& context, const Layers& layers)
    : prior_(context.prior),
      length_(context.pilots.length()),
      probe_(make_ep(context, layers, false)),
      power_(prior_.devices()) {}

bool Ambiguity::found(const Slot& slot, const Eigen::VectorXd& probability,
                      const ConstMatrixRef& channels) {
  const Probabilities unpadded(probability.data(), prior_.devices());
  // Isotropic devices show only through the T^2 real entries of Y Y^H, which cannot single out
  // more.
  const bool crowded = prior_.isotropic() && unpadded.sum() > length_ * length_ &&
                       (unpadded > 0.5 && prior_.log_odds.head(prior_.devices()).array() < 0).any();
  // An estimate is worse than zero once half of its energy is misplaced.
  return crowded || overfitted(slot, unpadded) ||
         (length_ <= short_pilots && contested_share(slot, unpadded, channels) > 0.4);
}

bool Ambiguity::overfitted(const Slot& slot, const Probabilities& probability) {
  double information = 0;
  for (Index n = 0; n < prior_.devices(); ++n) {
    const double activity = prior_.groups[prior_.group_of[n]].activity;
    information += relative_entropy(probability[n], activity, 1);
    power_[n] = activity * prior_.gain[n];
  }
  const double under_prior = probe_->log_likelihood(slot, power_);
  power_ = probability * prior_.gain.array();
  return probe_->log_likelihood(slot, power_) - under_prior < 0.7 * information - 2;
}

double Ambiguity::contested_share(const Slot& slot, const Probabilities& probability,
                                  const ConstMatrixRef& channels) {
  const auto log_odds = prior_.log_odds.head(prior_.devices()).array();
  constexpr int most_trials = 16;
  double contested = 0, total = 0;
  power_ = probability * prior_.gain.array();
  for (Index n = 0, trials = 0; n < prior_.devices() && trials < most_trials; ++n) {
    if (probability[n] <= 0.5) continue;
    const double energy = probability[n] * channels.visit([&](const auto& map) {
      return double(map.row(n).squaredNorm());
    });
    total += energy;
    if (std::isinf(log_odds[n])) continue;
    ++trials;
    const double power = std::exchange(power_[n], 0);
    probe_->evaluate(slot, power_);
    power_[n] = power;
    const auto odds = (probe_->llr().array() + log_odds - probe_->llr()[n] - log_odds[n]).exp();
    const double own_share = 1 / (1 + (probability <= 0.5).select(odds, 0).sum());
    contested += energy * std::max(0.0, probability[n] - own_share);
  }
  return total > 0 ? contested / total : 0;
}

}  // namespace grantfree::receiver
