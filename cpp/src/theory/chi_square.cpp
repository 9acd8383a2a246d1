#include "grantfree/chi_square.hpp"

#include <cmath>
#include <vector>

#include "grantfree/monitor.hpp"
#include "numerics/gamma_sum.hpp"
#include "theory/arguments.hpp"

namespace grantfree {
namespace {

GammaSum view(const Vector<double>& scales, const Vector<double>& shapes) {
  Monitor::poll();
  return {span_of(scales), span_of(shapes)};
}

LogLaw law_at(const Vector<double>& scales, const Vector<double>& shapes, double x) {
  require(!std::isnan(x), "x is nan; expected a number");
  return log_law(view(scales, shapes), x);
}

}  // namespace

GeneralizedChiSquare::GeneralizedChiSquare(const Vector<double>& weights, const Vector<double>& dof)
    : scales_(2 * weights.cwiseMax(0)), shapes_(dof / 2) {
  require_count("the number of weights", weights.size(), 1'000'000);
  require(dof.size() == 1 || dof.size() == weights.size(), "dof has ", dof.size(),
          " values; expected 1 or one for each of ", weights.size(), " weights");
  require(weights.allFinite(), "weights holds NaN or infinity; expected finite values");
  const double largest = weights.maxCoeff();
  require_within("the largest of the weights", largest, 1e-300, 1e300);
  // The eigenvalues of a covariance may be this far below zero by the rounding of float32.
  constexpr double rounding = 1e-5;
  require(weights.minCoeff() >= -rounding * largest, "a value of weights is ", weights.minCoeff(),
          "; expected at least 0");
  for (const double value : dof) require_within("a value of dof", value, 1e-30, 1e12);
}

double GeneralizedChiSquare::cdf(double x) const { return std::exp(logcdf(x)); }
double GeneralizedChiSquare::sf(double x) const { return std::exp(logsf(x)); }
double GeneralizedChiSquare::pdf(double x) const { return std::exp(logpdf(x)); }
double GeneralizedChiSquare::logcdf(double x) const { return law_at(scales_, shapes_, x).cdf; }
double GeneralizedChiSquare::logsf(double x) const { return law_at(scales_, shapes_, x).sf; }
double GeneralizedChiSquare::logpdf(double x) const { return law_at(scales_, shapes_, x).pdf; }

double GeneralizedChiSquare::ppf(double probability) const {
  require_within("probability", probability, 0, 1);
  return lower_quantile(view(scales_, shapes_), probability);
}

double GeneralizedChiSquare::isf(double probability) const {
  require_within("probability", probability, 0, 1);
  return upper_quantile(view(scales_, shapes_), probability);
}

double GeneralizedChiSquare::cumulant(int order) const {
  require_count("order", order, 170);
  const GammaSum sum = view(scales_, shapes_);
  double total = 0;
  for (Index i = 0; i < scales_.size(); ++i) total += sum.shape(i) * std::pow(scales_[i], order);
  return std::tgamma(order) * total;
}

double GeneralizedChiSquare::moment(int order) const {
  require_within("order", order, 0, 170);
  // m[n] = sum over j of binomial(n - 1, j - 1) * cumulant[j] * m[n - j].
  std::vector<double> moments{1}, cumulants{0};
  for (int n = 1; n <= order; ++n) {
    cumulants.push_back(cumulant(n));
    double total = 0, binomial = 1;
    for (int j = 1; j <= n; ++j) {
      total += binomial * cumulants[j] * moments[n - j];
      binomial = binomial * (n - j) / j;
    }
    moments.push_back(total);
  }
  return moments.back();
}

}  // namespace grantfree
