#include "model/leakage.hpp"

namespace grantfree {

Leakage::Leakage(std::vector<Source> groups)
    : groups_(std::move(groups)), white_(groups_.size(), 1.0) {
  // Sums from both ends, because taking a strong group out of a total would lose the weak ones.
  const auto white_load = [&](size_t g) { return groups_[g].factor.rows() ? 0 : groups_[g].load; };
  double before = 0, after = 0;
  for (size_t g = 0, mirrored = groups_.size(); mirrored-- > 0; ++g) {
    white_[g] += before;
    white_[mirrored] += after;
    before += white_load(g);
    after += white_load(mirrored);
  }
}

Dense Leakage::noise(Index group, const Dense& subspace) const {
  Dense total(subspace.rows(), subspace.rows());
  total.matrix().diagonal().setConstant(white_[group]);
  for (const Source& other : groups_) {
    if (&other == &groups_[group] || other.factor.rows() == 0) continue;
    const Dense seen = outer(other.factor, subspace);
    total.add_inner(seen, seen.scaled(Eigen::ArrayXd::Constant(seen.rows(), other.load)));
  }
  return total;
}

}  // namespace grantfree
