#pragma once

#include <memory>

#include "grantfree/model.hpp"
#include "receiver/devices.hpp"

namespace grantfree::receiver {

/// Puts the shares of the paths into the pilots, and makes the paths of each choice orthogonal.
///
/// With the columns F of a choice and F diag(shares)^1/2 = U S V^H, the receiver works with the
/// columns U, of the norms S. Their channels are independent, and each has the sender's whole gain.
/// The channels of the user's paths are diag(shares)^1/2 V times these.
class Paths {
 public:
  /// `given` holds the pilots at unit norm, and `given_norms` the norms that they came with.
  template <class Real>
  Paths(const Panel<Real>& given, const Eigen::VectorXd& given_norms,
        const std::vector<double>& shares);

  /// From the receiver's channels of the choice that begins at `first` to the user's.
  auto mixing(Id first) const { return mixing_.middleRows(rows ? first : 0, mixing_.cols()); }

  std::unique_ptr<kernels::EitherPanel> rows;  ///< U, unless the paths are orthogonal already.
  Eigen::VectorXd norms;

 private:
  Matrix<Complex> mixing_;
};

}  // namespace grantfree::receiver
