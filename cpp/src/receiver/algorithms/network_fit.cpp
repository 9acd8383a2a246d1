#include "receiver/algorithms/network_fit.hpp"

#include <cmath>

namespace grantfree::receiver {

using namespace tuning::covariance_ml;

NetworkFit::NetworkFit(const Context& context, const Prior& prior, const Layers& layers)
    : pilots_(context.pilots),
      network_(*layers.network),
      algebra_(context.algebra<double>()),
      sites_(context, prior.devices(), layers),
      pilot_(1, pilots_.length()),
      filters_(layers.places, pilots_.length()),
      outputs_(layers.places, layers.width) {
  const Index length = pilots_.length();
  for (const Network::Point& point : network_.points) {
    points_.push_back({{length, length}, {point.antennas, length}});
  }
  sights_.reserve(layers.places);
}

void NetworkFit::invert(const Slot& slot, const Prior& prior, const Eigen::VectorXd& power) {
  sites_.start(slot, prior, power);
  for (Index l = 0; auto& system : sites_.systems()) {
    system.invert(points_[l].inverse);
    points_[l++].score.matrix() = system.score().conjugate();
  }
}

double NetworkFit::descend(const ChannelPrior& prior, Id n, double& power) {
  const LinkList links = network_.links(n);
  if (links.empty()) return 0;
  pilots_.copy(n, pilot_[0]);
  sights_.clear();
  for (const Link& link : links) {
    const Point& point = points_[link.layer];
    algebra_.multiply({.a = pilot_,
                       .form = Form::conjugate,
                       .b = point.inverse,
                       .c = filters_.slice(link.place, 1)});
    algebra_.dots(
        {.a = pilot_, .b = point.score, .c = outputs_.slice(link.place, 1).left(link.width)});
    const double q = filters_.matrix().row(link.place).cwiseProduct(pilot_.matrix()).sum().real();
    if (!(q > 0)) return 0;
    const double rest = std::max(1 - power * link.share * q, rounding);
    const double energy = outputs_.reals(link.place, 0, link.width).square().sum() / link.width;
    sights_.push_back({.antennas = double(link.width),
                       .precision = q,
                       .snr = prior.gain[n] * link.share * q / rest,
                       .energy = energy / (q * rest)});
  }

  double step = prior.gain[n] * best_level(power / prior.gain[n]) - power;
  for (const Link& link : links) {
    step = std::max(step, -(1 - least_remainder) / (link.share * sights_[link.place].precision));
  }
  if (step == 0) return 0;
  power += step;

  double change = 0;
  for (const Link& link : links) {
    const Point& point = points_[link.layer];
    const double added = step * link.share, q = sights_[link.place].precision;
    const double scale = -added / (1 + added * q);
    const Rows<double> filter = filters_.slice(link.place, 1);
    algebra_.multiply({.a = filter,
                       .form = Form::adjoint,
                       .b = filter,
                       .c = point.inverse,
                       .scale = scale,
                       .add = true});
    for (Index m = 0; m < link.width; ++m) {
      point.score.matrix().row(m) +=
          scale * outputs_[link.place][m] * filters_.matrix().row(link.place).conjugate();
    }
    change -= link.width * scale * added * q * q;
  }
  return change;
}

double NetworkFit::likelihood(double level) const {
  double total = 0;
  for (const Sight& sight : sights_) {
    const double snr = level * sight.snr;
    total += sight.antennas * (sight.energy * snr / (1 + snr) - std::log1p(snr));
  }
  return total;
}

double NetworkFit::best_level(double level) const {
  // Fisher scoring: each link's own best level, weighted by its information at the present one.
  double best = 1;
  for (int round = 0; round < scoring_rounds; ++round) {
    double sum = 0, information = 0;
    for (const Sight& sight : sights_) {
      const double slope = sight.snr / (1 + best * sight.snr);
      sum += sight.antennas * slope / (1 + best * sight.snr) * (sight.energy - 1);
      information += sight.antennas * slope * slope;
    }
    best = sum > 0 ? std::min(sum / information, 1.0) : 0;
  }
  return best == level || likelihood(best) > likelihood(level) ? best : level;
}

}  // namespace grantfree::receiver
