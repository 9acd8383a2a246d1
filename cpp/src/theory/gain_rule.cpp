#include "theory/gain_rule.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "model/require.hpp"
#include "numerics/lanczos.hpp"
#include "theory/paths.hpp"

namespace grantfree {
namespace {

constexpr Index nodes_per_bin = 8;

struct Bin {
  std::vector<double> log_gains, devices;
};

/// Gauss's rule for the points themselves: it has positive weights, and is exact for polynomials of
/// degree 15 and whenever there are no more than 8 distinct points.
void add_gauss_rule(const Bin& bin, std::vector<GainRule::Node>& nodes) {
  const double centre = bin.log_gains.front();
  const Index size = std::ssize(bin.devices);
  const Eigen::VectorXd offsets = Eigen::ArrayXd::Map(bin.log_gains.data(), size) - centre;
  Lanczos lanczos(Eigen::VectorXd::Map(bin.devices.data(), size).cwiseSqrt());
  do {
    lanczos.extend(offsets.cwiseProduct(lanczos.direction()));
  } while (lanczos.values().size() < nodes_per_bin && lanczos.remainder() > 1e-7);
  for (Index i = 0; i < lanczos.values().size(); ++i) {
    nodes.push_back({std::exp(centre + lanczos.values()[i]), std::pow(lanczos.components()[i], 2)});
  }
}

}  // namespace

GainRule::GainRule(const GainCounts& counts, double activity, Signature signature)
    : activity(activity), signature(std::move(signature)) {
  require(activity == 0 || activity >= 1e-300, "activity is ", activity,
          "; expected 0 or at least 1e-300");
  const auto& [gain, devices] = counts;
  if (gain.size() == 1) {
    if (gain[0] > 0) nodes.push_back({gain[0], devices[0]});
    return;
  }
  const double width = smooth_range(activity, this->signature.choices);
  const double largest = std::log(gain.maxCoeff());
  std::map<int, Bin> bins;
  for (Index i = 0; i < gain.size(); ++i) {
    if (gain[i] == 0) continue;
    const double log_gain = std::log(gain[i]);
    Bin& bin = bins[static_cast<int>((largest - log_gain) / width)];
    bin.log_gains.push_back(log_gain);
    bin.devices.push_back(devices[i]);
  }
  for (const auto& [index, bin] : bins) add_gauss_rule(bin, nodes);
}

GainRule::GainRule(double gain, double activity, Signature signature)
    : GainRule({Vector<double>::Constant(1, gain), Vector<double>::Ones(1)}, activity,
               std::move(signature)) {}

void GainRule::reveal_activity() {
  if (activity == 0) return;
  for (Node& node : nodes) {
    revealed_information += node.devices * prior_entropy(activity, signature.choices);
    node.devices *= activity;
  }
  activity = 1;
  signature.choices = 1;
}

double GainRule::energy() const {
  double total = 0;
  for (const Node& node : nodes) total += activity * node.devices * node.gain;
  return total * total_share(signature.paths);
}

double smooth_range(double activity, Index choices) {
  return activity == 0 ? 1 : 2 / std::sqrt(1 - std::log(activity) + std::log(choices));
}

double prior_entropy(double activity, Index choices) {
  if (activity == 0) return 0;
  const double silent = activity < 1 ? (1 - activity) * std::log1p(-activity) : 0;
  return activity * (std::log(choices) - std::log(activity)) - silent;
}

}  // namespace grantfree
