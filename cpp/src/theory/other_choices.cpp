#include "theory/other_choices.hpp"

#include "numerics/contour.hpp"

namespace grantfree {
namespace {

using Eigen::ArrayXcd;
using Eigen::ArrayXd;

/// So far below log(1 / a), silence wins but for exp(-exp(3.5)) = 4e-15.
constexpr double below_silence = 3.5;
/// So far above log(choices), another choice wins with a probability below exp(-23) = 1e-10.
constexpr double above_others = 23;

/// E[exp(-s L)] for the log-likelihood ratio L of the true choice, at the nodes where it matters.
/// Its size only falls along them.
ArrayXcd ratio_transform(const ArrayXd& snr, const ArrayXd& multiplicity) {
  const double capacity = (multiplicity * snr.log1p()).sum();
  ArrayXcd values(GumbelSum::most_nodes);
  for (Index k = 0; k < values.size(); ++k) {
    const Complex s = GumbelSum::node(k);
    LogProduct product;
    for (Index i = 0; i < snr.size(); ++i) product.add(snr[i] * s, multiplicity[i]);
    values[k] = exponential(capacity * s - product.total());
    if (GumbelSum::negligible(k, values[k])) return values.head(k);
  }
  return values;
}

}  // namespace

OtherChoices::OtherChoices(const ArrayXd& snr, const ArrayXd& multiplicity, double activity,
                           Index choices)
    : grid_(std::log(choices * (1 - activity) / activity) - below_silence,
            std::log(choices) + above_others),
      transform_(ratio_transform(snr, multiplicity)) {
  if (transform_.size() == 0) return;
  const auto count = static_cast<double>(choices);
  const double silence = (1 - activity) / activity;
  const ArrayXcd s =
      ArrayXcd::NullaryExpr(transform_.size(), [](Index k) { return GumbelSum::node(k); });
  const ArrayXd inverse_square = s.abs2().inverse(), decay = (-grid_.points()).exp();

  // The ratio of a silent column has the transform g(1 - s), and here 1 - s is the conjugate of s.
  const ArrayXd q = decay * grid_.densities(transform_ * inverse_square).array();
  constexpr double almost_surely = 1 - 1e-16;
  const ArrayXd log_beats_one = (-q.max(0.0).min(almost_surely)).log1p();
  const ArrayXd beats_silence = (-count * silence * decay).exp();

  const ArrayXd loses = -beats_silence * ((count - 1) * log_beats_one).expm1();
  terms_ = grid_.weights(loses, s.size()) * transform_;
  sensitivity_ =
      GumbelSum::step * (count - 1) * decay * beats_silence * ((count - 2) * log_beats_one).exp();

  // In a silent device, independent columns would count each winning choice, and not only one.
  const ArrayXd overcount = (count * log_beats_one).expm1() - count * log_beats_one.expm1();
  entropy_ = (terms_ * s.conjugate() * inverse_square).real().sum() -
             silence * GumbelSum::step * (beats_silence * overcount).sum();
}

Eigen::MatrixXd OtherChoices::response(const ArrayXd& snr, Index modes) const {
  if (transform_.size() == 0) return Eigen::MatrixXd::Zero(0, modes);
  Eigen::MatrixXcd tilted = Eigen::MatrixXcd::Zero(transform_.size(), modes);
  for (Index i = 0; i < snr.size(); ++i) {
    const double strength = snr[i] * snr[i] / (1 + snr[i]);
    for (Index k = 0; k < tilted.rows(); ++k) {
      tilted(k, i % modes) += over(strength * transform_[k], 1.0 + snr[i] * GumbelSum::node(k));
    }
  }
  return sensitivity_.sqrt().matrix().asDiagonal() * grid_.densities(tilted);
}

}  // namespace grantfree
