#include "numerics/gamma_sum.hpp"

#include <limits>
#include <stdexcept>

#include "numerics/contour.hpp"
#include "numerics/roots.hpp"

namespace grantfree {
namespace {

using std::numbers::pi;
constexpr double infinity = std::numeric_limits<double>::infinity();

/// Of the terms with a positive weight. The mean and variance are in units of the largest weight.
struct Summary {
  explicit Summary(const GammaSum& sum) {
    for (const double weight : sum.weights) largest = std::max(largest, weight);
    for (std::size_t i = 0; i < sum.weights.size(); ++i) {
      if (sum.weights[i] == 0) continue;
      const double ratio = sum.weights[i] / largest;
      smallest = std::min(smallest, sum.weights[i]);
      shape += sum.shape(i);
      if (ratio == 1) leading_shape += sum.shape(i);
      mean += sum.shape(i) * ratio;
      variance += sum.shape(i) * ratio * ratio;
    }
  }

  double largest = 0, smallest = infinity, shape = 0, leading_shape = 0, mean = 0, variance = 0;
};

LogLaw from_tail(bool upper, double log_tail, double log_pdf) {
  log_tail = std::min(log_tail, 0.0);
  const double rest =
      log_tail < -1 ? std::log1p(-std::exp(log_tail)) : std::log(-std::expm1(log_tail));
  return upper ? LogLaw{rest, log_tail, log_pdf} : LogLaw{log_tail, rest, log_pdf};
}

/// log(x^k e^-x / Gamma(k)), without the cancellation of its three terms at large k.
double log_gamma_kernel(double k, double x) {
  if (k < 20) return k * std::log(x) - x - std::log(std::tgamma(k));
  const double r = 1 / (k * k), excess = (x - k) / k;
  const double stirling = (1. / 12 - r * (1. / 360 - r * (1. / 1260 - r / 1680))) / k;
  const double log_ratio = excess > -0.5 ? std::log1p(excess) : std::log(x / k);
  return k * (log_ratio - excess) + std::log(k / (2 * pi)) / 2 - stirling;
}

/// The law of weight * Gamma(k) at weight * x: a series below the mean, a continued fraction above.
LogLaw incomplete_gamma(double weight, double k, double x) {
  const double kernel = log_gamma_kernel(k, x), log_pdf = kernel - std::log(x) - std::log(weight);
  if (x < k + 1) {
    double series = 1, term = 1;
    for (int n = 1; term > 1e-17 * series; ++n) series += term *= x / (k + n);
    return from_tail(false, kernel + std::log(series / k), log_pdf);
  }
  double b = x + 1 - k, c = infinity, d = 1 / b, fraction = d, factor = 0;
  for (int n = 1; std::abs(factor - 1) > 1e-15; ++n) {
    const double a = n * (k - n);
    b += 2;
    d = 1 / (b + a * d);
    c = b + a / c;
    fraction *= factor = c * d;
  }
  return from_tail(true, kernel + std::log(fraction), log_pdf);
}

/// Far below every weight, P(Q <= x) = prod (x / weight)^shape / Gamma(1 + sum of shapes).
LogLaw near_zero(const GammaSum& sum, double shape, double x) {
  const double log_x = std::log(x);
  double log_weights = 0;
  for (std::size_t i = 0; i < sum.weights.size(); ++i) {
    if (sum.weights[i] > 0) log_weights += sum.shape(i) * std::log(sum.weights[i]);
  }
  // 1 + shape would round a tiny shape away.
  const double log_factorial = shape < 1e-5 ? shape * (pi * pi / 12 * shape - std::numbers::egamma)
                                            : std::log(shape) - log_gamma_kernel(shape, 1) - 1;
  const double constant = -log_weights - log_factorial;
  return from_tail(false, constant + shape * log_x,
                   constant + std::log(shape) + (shape == 1 ? 0 : (shape - 1) * log_x));
}

/// One tail as the integral of exp(phi), phi(s) = -sum k log(1 - w s) - s x - log(+-s), along a
/// hyperbola through the real saddle s0. With the largest weight as the unit, s0 is 1 / (1 + v) for
/// the upper tail and -1 / v for the lower, and the variable is z = (s - s0) / |s0|.
class TailIntegral {
 public:
  TailIntegral(const GammaSum& sum, const Summary& summary, double x, bool upper)
      : sum_(sum),
        unit_(summary.largest),
        shape_(summary.shape),
        x_(x / unit_),
        sign_(upper ? 1 : -1),
        faint_(upper && summary.shape < 1e-3) {
    const double low =
        std::log(upper ? summary.leading_shape / (1 + x_) : x_ / (summary.shape + 1));
    const double high = std::log(upper ? summary.shape : x_);
    move_to(newton_root([this](double log_v) { return move_to(log_v); }, low, high, low));
  }

  LogLaw evaluate() const {
    // The nodes must resolve the Gaussian around the saddle and the nearest singularity.
    const Hyperbola path{1 / std::max(std::sqrt(curvature_), rate(unit_)), 0.4};
    const double log_product = log_product_at_saddle();
    double tail = share(log_product).real() / 2, size = tail, density = tail;
    for (int level = 0; level < Hyperbola::levels; ++level) {
      const double coarse = tail;
      path.refine(level, [&](Complex z, Complex direction) {
        const Complex change = log_product_change(z);
        const Complex whole = times(exponential(change - decay_ * z), direction);
        const Complex term = times(whole, share(log_product + change));
        const double tail_term = over(term, 1.0 + sign_ * z).imag();
        tail += tail_term;
        size += std::abs(tail_term);
        density += term.imag();
        return whole;
      });
      if (level == 0 || std::abs(tail - 2 * coarse) > 1e-7 * tail + 1e-14 * size) continue;
      if (!(size < 1e6 * tail)) break;
      const double scale =
          log_product - sign_ * decay_ + std::log(Hyperbola::step(level) * path.width / pi);
      const double log_saddle = -std::log(sign_ > 0 ? 1 + v_ : v_) - std::log(unit_);
      return from_tail(sign_ > 0, scale + std::log(tail), scale + std::log(density) + log_saddle);
    }
    throw std::runtime_error(
        "a chi-square tail lost its accuracy; expected a dof above 1e-5 for the largest weight");
  }

 private:
  /// w |s0| / (1 - w s0).
  double rate(double weight) const {
    return weight / (v_ * unit_ + (sign_ > 0 ? unit_ - weight : weight));
  }

  /// Returns a function of log v that rises through zero at the saddle.
  Tangent move_to(double log_v) {
    v_ = std::exp(log_v);
    decay_ = x_ / (sign_ > 0 ? 1 + v_ : v_);
    double first = 0, second = 0;
    for (std::size_t i = 0; i < sum_.weights.size(); ++i) {
      const double a = rate(sum_.weights[i]);
      first += sum_.shape(i) * a;
      second += sum_.shape(i) * a * a;
    }
    curvature_ = 1 + second;
    // The saddle has first = decay + sign, and a tenth of its width is near enough.
    const double share = sign_ > 0 ? v_ / (1 + v_) : 1, fall = share * (first + sign_ * second);
    const double left = first + (sign_ < 0), right = decay_ + (sign_ > 0);
    const double value = std::log(right / left), slope = fall / left - share * decay_ / right;
    // This bound on the curvature ignores the spike of a tiny shape, which the contour soon leaves.
    const double tolerance =
        0.1 * std::sqrt(1 + first * first / (1 + shape_)) / std::max(left, right);
    return {sign_ * value, sign_ * slope, tolerance};
  }

  /// Of prod (1 - w s)^-k.
  double log_product_at_saddle() const {
    double total = 0;
    for (std::size_t i = 0; i < sum_.weights.size(); ++i) {
      const double weight = sum_.weights[i];
      total += sign_ * sum_.shape(i) * std::log1p(sign_ > 0 ? rate(weight) : weight / unit_ / v_);
    }
    return total;
  }

  Complex log_product_change(Complex z) const {
    LogProduct product;
    for (std::size_t i = 0; i < sum_.weights.size(); ++i) {
      product.add(-rate(sum_.weights[i]) * std::conj(z), sum_.shape(i));
    }
    return -std::conj(product.total());
  }

  /// Tiny shapes leave a product so near 1 that the integral cancels. The 1 integrates to zero, so
  /// only this share of the product is kept: 1 - exp(-log_product).
  Complex share(Complex log_product) const {
    if (!faint_) return 1;
    return 2.0 * std::exp(-log_product / 2.0) * std::sinh(log_product / 2.0);
  }

  const GammaSum& sum_;
  double unit_, shape_, x_, sign_;
  bool faint_;
  double v_ = 0, decay_ = 0, curvature_ = 0;
};

LogLaw log_law(const GammaSum& sum, const Summary& summary, double x) {
  if (std::isnan(x)) return {x, x, x};
  if (x < 0) return {-infinity, 0, -infinity};
  if (summary.largest == 0) return {0, -infinity, -infinity};
  const double scaled = x / summary.largest;
  if (scaled > 1e100) return {0, -scaled, -scaled};
  if (x <= 1e-17 * summary.smallest) return near_zero(sum, summary.shape, x);
  if (summary.smallest == summary.largest && summary.shape > 1e-3 && summary.shape < 1e5) {
    return incomplete_gamma(summary.largest, summary.shape, scaled);
  }
  if (scaled > summary.mean) return TailIntegral(sum, summary, x, true).evaluate();
  // Small shapes put the median far below the mean.
  const LogLaw lower = TailIntegral(sum, summary, x, false).evaluate();
  return lower.sf > -5 ? lower : TailIntegral(sum, summary, x, true).evaluate();
}

double quantile(const GammaSum& sum, double probability, bool upper) {
  if (std::isnan(probability)) return probability;
  if (probability > 0.5) return quantile(sum, 1 - probability, !upper);
  const Summary summary(sum);
  if (summary.largest == 0) return 0;
  if (probability <= 0) return upper ? infinity : 0;

  const double target = std::log(probability), spread = std::sqrt(-2 * target * summary.variance);
  const auto mismatch = [&](double log_x) {
    const double x = summary.largest * std::exp(log_x);
    const LogLaw law = log_law(sum, summary, x);
    const double tail = upper ? law.sf : law.cdf;
    return Tangent{upper ? target - tail : tail - target, std::exp(law.pdf - tail + std::log(x)),
                   1e-7};
  };
  // Chernoff's bound lies above every quantile, and close to the upper ones.
  const double high = std::log(summary.mean + spread - target);
  const double start = upper ? high : std::log(summary.mean) - spread / summary.mean;
  return summary.largest * std::exp(newton_root(mismatch, -746, high, start));
}

}  // namespace

LogLaw log_law(const GammaSum& sum, double x) { return log_law(sum, Summary(sum), x); }

double lower_quantile(const GammaSum& sum, double probability) {
  return quantile(sum, probability, false);
}

double upper_quantile(const GammaSum& sum, double probability) {
  return quantile(sum, probability, true);
}

}  // namespace grantfree
