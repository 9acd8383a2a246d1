#include "theory/solver.hpp"

#include <algorithm>
#include <cmath>

#include "grantfree/monitor.hpp"
#include "numerics/lanczos.hpp"

namespace grantfree {
namespace {

using Eigen::ArrayXd;

// Both are relative changes of the noise covariance.
constexpr double widest_step = 0.4;
constexpr double quadrature_error = 1e-12;

ArrayXd newton_components(const Lanczos& recursion) {
  const ArrayXd gaps = 1 - recursion.values();
  return recursion.components() / (gaps.abs() < 1e-15).select(1e-15, gaps);
}

/// The linearised recursion J, well enough to solve (I - J) x = start to this relative residual.
Lanczos linearise(const Block& block, const Point& point, double pilot_length, const Flat& start,
                  double accuracy) {
  Lanczos recursion(start);
  const Index most = std::min<Index>(start.size(), 60);
  do {
    Monitor::poll();
    recursion.extend(block.derivative(point, recursion.direction()) / pilot_length);
  } while (recursion.values().size() < most && recursion.remainder() > 1e-12 &&
           recursion.remainder(newton_components(recursion)) > accuracy * start.norm());
  return recursion;
}

/// (I + J + ... + J^(n - 1)) residual, for the largest n that keeps its norm within `budget`.
ArrayXd iterated_components(const Lanczos& recursion, double budget) {
  ArrayXd result = newton_components(recursion);
  if (recursion.values().maxCoeff() < 1 && result.matrix().norm() <= budget) return result;
  const ArrayXd rates = recursion.values().max(1e-300).log(), limit = result;
  result = recursion.components();
  double log_count = 0;
  for (int halving = 0; halving < 11; ++halving) {
    const double stride = std::ldexp(16.0, -halving);
    const ArrayXd trial = -limit * (std::exp(log_count + stride) * rates).min(100.0).expm1();
    if (trial.matrix().norm() > budget) continue;
    log_count += stride;
    result = trial;
  }
  return result;
}

Flat iterated_step(const Block& block, const Lanczos& recursion, double budget, double trust) {
  // The budget bounds the Frobenius norm, which is known in advance; the trust region the spectral.
  for (int attempt = 0;; ++attempt) {
    Flat step = recursion.combine(iterated_components(recursion, budget));
    const double size = block.radius(step);
    if (size <= 1.2 * trust || attempt == 4) return step;
    budget = step.norm() * trust / size;
  }
}

Solution solve(const Block& block, double pilot_length, Point point, bool follow_recursion,
               double tolerance) {
  double trust = widest_step, gap = 0, last_size = 1;
  Flat last_step;
  for (int iteration = 0, stalls = 0; iteration < (follow_recursion ? 2000 : 60); ++iteration) {
    const Flat next = point.next(pilot_length), residual = next - block.identity();
    const double change = block.radius(residual);
    if (follow_recursion && change > widest_step) {
      point = block.at(next, point);
      gap = 0;
      continue;
    }
    if (change == 0) return {std::move(point), pilot_length, quadrature_error};
    if (change + quadrature_error < tolerance * gap) {
      return {std::move(point), pilot_length, (change + quadrature_error) / gap};
    }

    // Solving more exactly than the linearisation holds, or than is asked for, would be wasted.
    const double accuracy = std::clamp(std::max(change, tolerance * gap / change / 3), 1e-5, 0.03);
    const Lanczos recursion = linearise(block, point, pilot_length, residual, accuracy);
    // A small residual may have no part along the slowest direction, which is still there.
    const double seen = (1 - recursion.values()).abs().minCoeff();
    gap = change < 1e-5 && gap > 0 ? std::min(seen, 2 * gap) : seen;
    Flat step = follow_recursion
                    ? iterated_step(block, recursion, trust * residual.norm() / change, trust)
                    : recursion.combine(newton_components(recursion));
    const double size = block.radius(step);

    // On a threshold, or where rounding hides the residual, no step would improve the answer.
    stalls +=
        size < 1e-3 && size > 0.9 * last_size && last_step.size() > 0 && step.dot(last_step) < 0;
    if (size < tolerance || change < quadrature_error || stalls == 4) {
      return {std::move(point), pilot_length, size + quadrature_error / gap};
    }
    if (!follow_recursion && size > trust) step *= trust / size;
    const bool reversed = last_step.size() > 0 && step.dot(last_step) < 0;
    trust = std::clamp(reversed ? std::min(size, trust) / 2 : 2 * trust, 1e-2, widest_step);
    point = block.at(block.identity() + step, point);
    last_step = std::move(step);
    last_size = size;
  }
  return {std::move(point), pilot_length, std::max(last_size, 1e-3)};
}

}  // namespace

Solution relax(const Block& block, double pilot_length, Point start, double tolerance) {
  return solve(block, pilot_length, std::move(start), true, tolerance);
}

Solution polish(const Block& block, double pilot_length, Point start) {
  return solve(block, pilot_length, std::move(start), false, full_tolerance);
}

bool stable(const Block& block, const Solution& solution) {
  // The recursion keeps matrices positive, so its leading eigenvector has a part along I.
  const Lanczos recursion =
      linearise(block, solution.point, solution.pilot_length, block.identity(), 1e-6);
  return recursion.values().maxCoeff() < 1;
}

double distance(const Point& a, const Point& b) {
  return (a.levels() - b.levels()).abs().maxCoeff();
}

}  // namespace grantfree
