#include "theory/traffic.hpp"

#include <algorithm>
#include <span>

#include "model/require.hpp"

namespace grantfree {
namespace {

/// Scales the activities to this mean count. They keep their ratios, up to 1.
void share(std::span<Group> groups, Index count) {
  std::vector<Group*> busiest_first;
  Index able = 0;
  double open = 0;
  for (Group& group : groups) {
    if (group.activity == 0) continue;
    busiest_first.push_back(&group);
    able += group.devices;
    open += group.activity * group.devices;
  }
  require(count >= 0 && count <= able, "active is ", count, "; expected a count from 0 to ", able);
  std::ranges::sort(busiest_first, std::greater(), &Group::activity);
  double left = count;
  for (Group* group : busiest_first) {
    const double own = group->activity * group->devices;
    const double taken = std::min<double>(left * own / std::max(open, own), group->devices);
    group->activity = taken / group->devices;
    open -= own;
    left = std::max(left - taken, 0.0);
  }
}

}  // namespace

Traffic::Traffic(const Model& stated, const std::vector<Index>& active)
    : model(stated), fixed_total(!active.empty()), fixed_in_each(active.size() > 1) {
  if (fixed_total) {
    std::vector<Group> groups = stated.groups();
    require(!fixed_in_each || active.size() == groups.size(), "active has ", active.size(),
            " values; expected one count, or one for each of ", groups.size(), " groups");
    const std::size_t pooled = groups.size() / active.size();
    for (std::size_t pool = 0; pool < active.size(); ++pool) {
      share(std::span(groups).subspan(pool * pooled, pooled), active[pool]);
    }
    model = stated.with_groups(std::move(groups));
  }
  for (const Group& group : model.groups()) {
    variance += group.devices * group.activity * (1 - group.activity);
  }
}

}  // namespace grantfree
