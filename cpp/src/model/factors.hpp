#pragma once

#include <string>
#include <string_view>
#include <unordered_map>

#include "grantfree/types.hpp"

namespace grantfree {

/// Checks and factorises covariances, each distinct one once. Every matrix that it is shown must
/// outlive it.
class Factors {
 public:
  void remember(const Matrix<Complex>& covariance, const Matrix<Complex>& factor);
  /// A with covariance = A A^H. Messages begin with `name`.
  Matrix<Complex> of(const Matrix<Complex>& covariance, Index antennas,
                     const std::string& name) const;

 private:
  std::unordered_map<std::string_view, const Matrix<Complex>*> known_;
};

}  // namespace grantfree
