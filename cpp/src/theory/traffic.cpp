#include "theory/traffic.hpp"

#include <algorithm>

#include "model/require.hpp"

namespace grantfree {
namespace {

/// Scales the activities to this mean count. They keep their ratios, up to 1.
void share(std::vector<Cohort*> cohorts, Index count) {
  Index able = 0;
  double open = 0;
  for (const Cohort* cohort : cohorts) {
    able += cohort->devices;
    open += cohort->activity * cohort->devices;
  }
  require(count >= 0 && count <= able, "active is ", count, "; expected a count from 0 to ", able);
  std::ranges::sort(cohorts, std::greater(), &Cohort::activity);
  double left = count;
  for (Cohort* cohort : cohorts) {
    const double own = cohort->activity * cohort->devices;
    const double taken = std::min<double>(left * own / std::max(open, own), cohort->devices);
    cohort->activity = taken / cohort->devices;
    open -= own;
    left = std::max(left - taken, 0.0);
  }
}

}  // namespace

Traffic::Traffic(const Model& model, const std::vector<Index>& active)
    : pilot_length(model.pilot_length()), cohorts(cohorts_of(model)), pool_variance(active.size()) {
  if (active.empty()) return;
  require(active.size() == 1 || active.size() == model.groups().size(), "active has ",
          active.size(), " values; expected one count, or one for each of ", model.groups().size(),
          " groups");
  std::vector<std::vector<Cohort*>> pools(active.size());
  for (Cohort& cohort : cohorts) {
    if (cohort.activity > 0) pools[pool_of(cohort)].push_back(&cohort);
  }
  for (std::size_t pool = 0; pool < pools.size(); ++pool) share(pools[pool], active[pool]);
  for (const Cohort& cohort : cohorts) {
    pool_variance[pool_of(cohort)] += cohort.devices * cohort.activity * (1 - cohort.activity);
  }
}

}  // namespace grantfree
