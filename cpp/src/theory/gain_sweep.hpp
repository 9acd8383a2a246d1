#pragma once

#include <functional>
#include <span>
#include <vector>

#include "grantfree/types.hpp"

namespace grantfree {

/// Evaluates costly functions at many gains, by polynomials in the log gain wherever they are right
/// to `tolerance` and one by one elsewhere.
class GainSweep {
 public:
  using Function = std::function<double(double)>;

  GainSweep(const Vector<double>& gains, double tolerance);

  Vector<double> operator()(const Function& function);
  /// For a function that gives the log of a ratio of at most 1.
  Vector<double> from_logs(const Function& function);

 private:
  void fill(const Function& function, std::span<Index> devices, Vector<double>& values) const;

  Vector<double> gains_, logs_;
  double tolerance_;
  std::vector<Index> order_;
};

}  // namespace grantfree
