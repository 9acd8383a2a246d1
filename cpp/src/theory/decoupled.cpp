#include "theory/decoupled.hpp"

#include <optional>
#include <stdexcept>

#include "grantfree/monitor.hpp"
#include "grantfree/prediction.hpp"
#include "numerics/contour.hpp"
#include "numerics/roots.hpp"
#include "theory/arguments.hpp"
#include "theory/other_choices.hpp"
#include "theory/paths.hpp"

namespace grantfree {
namespace {

using Eigen::ArrayXd;
using std::numbers::pi;

/// Integrals <f> = (1 / 2 pi i) int k(s) f(s) ds over 0 < Re s < 1, with
/// k(s) = (pi / sin pi s) exp(s c) prod (1 + s snr)^-multiplicity and c = capacity - log prior
/// odds. Given activity, the log-likelihood ratio is a sum of exponential variables, and pi / sin
/// pi s is the Laplace transform of the logistic function: so these are all the expectations there
/// are.
class Moments {
 public:
  explicit Moments(const ArrayXd& multiplicity)
      : first(multiplicity.size()), second(multiplicity.size()), multiplicity_(multiplicity) {}

  void compute(const ArrayXd& snr, double activity, Index choices);

  double capacity = 0;  ///< Sum of log(1 + snr).
  double doubt = 0;     ///< <1>: the mean posterior probability that an active device is silent.
  double entropy = 0;   ///< <1 / (s (1 - s))>: the entropy left in the activity, over the activity.
  ArrayXd first;        ///< <1 / (1 + s snr)>.
  ArrayXd second;       ///< <s / (1 + s snr)^2>.
  std::optional<OtherChoices> others;  ///< If there are any. The moments include them.

 private:
  void integrate(const ArrayXd& snr, double c);

  void add(Complex s, Complex term, const ArrayXd& snr) {
    doubt += term.imag();
    entropy += over(term, times(s, 1.0 - s)).imag();
    const Complex weighted = times(term, s);
    for (Index i = 0; i < snr.size(); ++i) {
      const double x = 1 + s.real() * snr[i], y = s.imag() * snr[i], inverse = 1 / (x * x + y * y);
      const double real = x * inverse, imag = -y * inverse;
      first[i] += term.real() * imag + term.imag() * real;
      second[i] +=
          weighted.real() * 2 * real * imag + weighted.imag() * (real * real - imag * imag);
    }
  }

  const ArrayXd& multiplicity_;
  ArrayXd rates_;
};

void Moments::compute(const ArrayXd& snr, double activity, Index choices) {
  capacity = (multiplicity_ * snr.log1p()).sum();
  doubt = entropy = 0;
  first = second = 0;
  if (activity < 1) {
    integrate(snr, capacity + std::log1p(-activity) - std::log(activity) + std::log(choices));
  }
  if (choices == 1) return;

  const OtherChoices& rest = others.emplace(snr, multiplicity_, activity, choices);
  const double whole_entropy = entropy + rest.entropy();
  for (Index k = 0; const Complex term : rest.terms()) {
    add(GumbelSum::node(k++), times(term, {0, 1}), snr);
  }
  entropy = whole_entropy;
}

void Moments::integrate(const ArrayXd& snr, double c) {
  double curvature = 0;
  const auto slope = [&](double s) {
    const double cotangent = pi / std::tan(pi * s);
    rates_ = snr / (1 + s * snr);
    curvature = pi * pi + cotangent * cotangent + (multiplicity_ * rates_.square()).sum();
    return Tangent{c - cotangent - (multiplicity_ * rates_).sum(), curvature,
                   0.1 * std::sqrt(curvature)};
  };
  const double saddle = newton_root(slope, 1e-4, 1 - 1e-4, 0.3);
  slope(saddle);
  const double sine = std::sin(pi * saddle);
  const double height =
      std::exp(saddle * c - (multiplicity_ * (saddle * snr).log1p()).sum()) / sine;
  if (height < 1e-20) return;

  // Bending left turns the oscillation of exp(s c) into decay, unless activity is the likelier
  // case.
  const Hyperbola path{1 / std::sqrt(curvature), saddle < 0.55 ? -0.4 : 0.0};
  add(saddle, {0, 0.5}, snr);
  for (int level = 0; level < Hyperbola::levels; ++level) {
    const double coarse_doubt = doubt, coarse_entropy = entropy;
    path.refine(level, [&](Complex z, Complex direction) {
      LogProduct product;
      for (Index i = 0; i < snr.size(); ++i) product.add(rates_[i] * z, multiplicity_[i]);
      const Complex s = saddle + z, turn = exponential(pi * Complex(-s.imag(), s.real()));
      const Complex cosecant = over({2 * turn.imag(), -2 * turn.real()}, 1.0 - times(turn, turn));
      const Complex term =
          times(times(exponential(c * z - product.total()), sine * cosecant), direction);
      add(s, term, snr);
      return term;
    });
    const double change =
        std::abs(2 * coarse_doubt / doubt - 1) + std::abs(2 * coarse_entropy / entropy - 1);
    if (level == 0 || !(change < 3e-6)) continue;
    const double scale = height * path.width * Hyperbola::step(level);
    doubt *= scale;
    entropy *= scale;
    first *= scale;
    second *= scale;
    return;
  }
  throw std::runtime_error("the integrals of the decoupled channel did not converge");
}

/// What the observation tells about whether the device is active, and with which choice.
double activity_information(const Moments& moments, const GainRule& gains, double squares) {
  const double activity = gains.activity;
  const Index choices = gains.signature.choices;
  // The difference below cancels at low SNR, where the leading term of its series is enough.
  if (squares < 1e-8) return activity * (1 - activity / choices) * squares / 2;
  return prior_entropy(activity, choices) - activity * moments.entropy;
}

/// Adds how the errors on one path respond to the noise on another, or on itself. The two start at
/// the modes `row` and `column`.
void couple(const Moments& moments, const ArrayXd& lambda, const ArrayXd& weight, double active,
            Index row, Index column, Response& response) {
  const ArrayXd &first = moments.first, &second = moments.second;
  const bool full = response.direct.cols() > 1, same_path = row == column;
  for (Index n = 0; n < response.direct.cols(); ++n) {
    for (Index m = 0; m < response.direct.rows(); ++m) {
      const Index i = row + m, j = column + (full ? n : m);
      // <s / ((1 + s lambda_i) (1 + s lambda_j))>, by partial fractions where they are stable.
      const double gap = lambda[i] - lambda[j];
      const bool apart = std::abs(gap) > 1e-4 * lambda[i] + 1e-100;
      const double pair = apart ? (first[j] - first[i]) / gap : (second[i] + second[j]) / 2;
      const double scale = active * weight[i] * weight[j];
      if (same_path) {
        response.direct(m, n) += scale * (1 - first[i] + (1 + lambda[i]) * lambda[j] * pair);
      }
      response.shared(m, n) +=
          scale * (first[i] - moments.doubt + (1 + lambda[j]) * lambda[i] * pair);
    }
  }
}

}  // namespace

Response::Response(const GainRule& gains, const ArrayXd& snr, const ArrayXd& multiplicity,
                   Coupling coupling)
    : information(gains.revealed_information),
      error(ArrayXd::Zero(snr.size())),
      direct(Eigen::MatrixXd::Zero(snr.size(), coupling == Coupling::full ? snr.size() : 1)),
      shared(direct) {
  if (gains.activity == 0) return;
  const std::vector<double>& paths = gains.signature.paths;
  const Index modes = snr.size();
  const ArrayXd all_snr = over_paths(snr, paths);
  const ArrayXd all_multiplicity = multiplicity.replicate(std::ssize(paths), 1);
  Moments moments(all_multiplicity);
  ArrayXd lambda, weight;
  for (const auto [gain, devices] : gains.nodes) {
    lambda = gain * all_snr;
    weight = lambda / (1 + lambda);
    moments.compute(lambda, gains.activity, gains.signature.choices);
    const double active = gains.activity * devices;
    const double squares = (all_multiplicity * lambda.square()).sum();
    information +=
        active * moments.capacity + devices * activity_information(moments, gains, squares);

    for (Index row = 0; const double share : paths) {
      Monitor::poll();
      error +=
          active * gain * share * (1 / (1 + lambda) + weight * moments.first).segment(row, modes);
      for (Index column = 0; column < lambda.size(); column += modes) {
        couple(moments, lambda, weight, active, row, column, *this);
      }
      row += modes;
    }
    if (!moments.others) continue;
    const Eigen::MatrixXd root = std::sqrt(active) * moments.others->response(lambda, modes);
    if (coupling == Coupling::full) {
      shared += root.transpose().lazyProduct(root);
    } else {
      shared += root.colwise().squaredNorm().transpose();
    }
  }
}

DecoupledChannel decoupled_channel(const Vector<double>& snr, double activity, Index choices) {
  require_count("choices", choices, limits::columns);
  require_count("the size of snr", snr.size(), limits::antennas);
  require_within("activity", activity, 0, 1);
  for (const double value : snr) require_within("a value of snr", value, 0, 1e30);
  const Response response(GainRule(1.0, activity, {.choices = choices}), snr,
                          ArrayXd::Ones(snr.size()));
  return {response.information, response.error * snr.array()};
}

}  // namespace grantfree
