#include "theory/block.hpp"

#include <cmath>
#include <limits>

namespace grantfree {

double Point::free_entropy(double pilot_length) const {
  double information = 0;
  for (const Modes& modes : groups) information += modes.response.information;
  return -information - pilot_length * penalty;
}

Eigen::ArrayXd Point::levels() const {
  Eigen::ArrayXd levels(groups.size());
  for (Index m = 0; m < levels.size(); ++m) {
    const double total = (groups[m].multiplicity * groups[m].snr).sum();
    levels[m] = std::log(total + std::numeric_limits<double>::min());
  }
  return levels;
}

Point Block::uninformed(double pilot_length) const {
  Flat noise = identity_;
  for (std::size_t m = 0; m < groups_.size(); ++m) noise += error(m, nullptr) / pilot_length;
  return at(noise);
}

}  // namespace grantfree
