#include "theory/gain_rule.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "model/require.hpp"
#include "numerics/lanczos.hpp"

namespace grantfree {
namespace {

constexpr Index nodes_per_bin = 8;

/// Gauss's rule for the points themselves: it has positive weights, and is exact for polynomials of
/// degree 15 and whenever there are no more than 8 distinct points.
void add_gauss_rule(const std::vector<double>& log_gains, std::vector<GainRule::Node>& nodes) {
  const double centre = log_gains.front();
  const Eigen::VectorXd offsets =
      Eigen::Map<const Eigen::ArrayXd>(log_gains.data(), std::ssize(log_gains)) - centre;
  Lanczos lanczos(Eigen::VectorXd::Ones(offsets.size()));
  do {
    lanczos.extend(offsets.cwiseProduct(lanczos.direction()));
  } while (lanczos.values().size() < nodes_per_bin && lanczos.remainder() > 1e-7);
  for (Index i = 0; i < lanczos.values().size(); ++i) {
    nodes.push_back({std::exp(centre + lanczos.values()[i]), std::pow(lanczos.components()[i], 2)});
  }
}

}  // namespace

GainRule::GainRule(Index devices, double activity, const Vector<double>& gain)
    : activity(activity) {
  require(activity == 0 || activity >= 1e-300, "activity is ", activity,
          "; expected 0 or at least 1e-300");
  if (gain.size() == 1) {
    if (gain[0] > 0) nodes.push_back({gain[0], static_cast<double>(devices)});
    return;
  }
  const double width = smooth_range(activity), largest = std::log(gain.maxCoeff());
  std::map<int, std::vector<double>> bins;
  for (const double value : gain) {
    if (value == 0) continue;
    const double log_gain = std::log(value);
    bins[static_cast<int>((largest - log_gain) / width)].push_back(log_gain);
  }
  for (const auto& [bin, log_gains] : bins) add_gauss_rule(log_gains, nodes);
}

void GainRule::reveal_activity() {
  if (activity == 0) return;
  for (Node& node : nodes) {
    revealed_information += node.devices * binary_entropy(activity);
    node.devices *= activity;
  }
  activity = 1;
}

double GainRule::energy() const {
  double total = 0;
  for (const Node& node : nodes) total += activity * node.devices * node.gain;
  return total;
}

double smooth_range(double activity) {
  return activity == 0 ? 1 : 2 / std::sqrt(1 - std::log(activity));
}

double binary_entropy(double probability) {
  if (probability == 0 || probability == 1) return 0;
  return -probability * std::log(probability) - (1 - probability) * std::log1p(-probability);
}

}  // namespace grantfree
