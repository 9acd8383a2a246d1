#include "receiver/channels/network.hpp"

#include <cmath>
#include <utility>

#include "model/require.hpp"
#include "receiver/activity/activity_prior.hpp"

namespace grantfree::receiver {
namespace {

using namespace tuning::network;

/// The SNR below which a device's links are left out. Their evidence is measured by the
/// Bhattacharyya distance between activity and silence, which is the exponent of the error rate.
double least_kept(const Eigen::ArrayXd& snr, const Eigen::ArrayXd& antennas) {
  const Eigen::ArrayXd evidence = antennas * (1 + snr.square() / (4 + 4 * snr)).log();
  const double spare = lost_evidence * evidence.sum();
  double least = weak_link;
  while ((snr < least).select(evidence, 0).sum() > spare) least /= 2;
  return least;
}

template <class Array>
bool equal(const Array& one, const Array& other) {
  return &one == &other ||
         (one.rows() == other.rows() && one.cols() == other.cols() && one == other);
}

/// Calls action(device, its group's typical activity, its gain at every point).
template <class Action>
void for_devices(const Model& model, const Pilots& pilots, Action action) {
  Eigen::ArrayXd precision(model.access_points().size()), gains(precision.size());
  for (Index l = 0; const AccessPoint& point : model.access_points()) {
    precision[l++] = 1 / point.noise_variance;
  }
  for (Id n = 0; const Group& group : model.groups()) {
    const double activity = typical_activity(group.activity) / double(model.choices());
    for (Index column = 0; column < group.devices * model.columns(); ++column, ++n) {
      const Index i = column / model.columns();
      gains = group.gain_of(i) * precision * (pilots.norm(n) * pilots.norm(n));
      if (group.link_gain->size() > 0) gains *= group.link_gain->row(i).transpose().array();
      action(n, activity, gains);
    }
  }
}

}  // namespace

Network::Network(const Model& model, const Pilots& pilots, bool prune)
    : gain(pilots.devices()), unheard(pilots.devices()), model_(model) {
  const Index count = std::ssize(model.access_points());
  Eigen::ArrayXd antennas(count), weights(count);
  for (Index l = 0; l < count; ++l) {
    const AccessPoint& point = model.access_points()[l];
    const double noise = point.noise_variance / model.noise_variance();
    antennas[l] = double(point.antennas);
    weights[l] = noise * antennas[l] / double(model.antennas());
    points.push_back(
        {Id(model.first_antenna(l)), Id(point.antennas), std::sqrt(noise), weights[l]});
  }

  const Eigen::ArrayXd noise = least_noise(pilots);
  Eigen::ArrayXd strongest = Eigen::ArrayXd::Zero(count), load = strongest;
  for_devices(model_, pilots, [&](Id n, double activity, const Eigen::ArrayXd& gains) {
    require(gains.maxCoeff() <= limits::snr, "the gain of device ", n / model.columns(),
            " times the energy of its pilot is ", gains.maxCoeff(),
            " times noise_variance; the limit is ", limits::snr);
    const double least = prune ? least_kept(gains / noise, antennas) : 0;
    strongest = strongest.max(gains);
    load += activity / double(pilots.length()) * gains;
    gain[n] = (weights * gains).sum();
    unheard[n] = 0;
    Id place = 0, column = 0;
    for (Id l = 0; l < count; ++l) {
      if (gain[n] == 0 || gains[l] <= least * noise[l]) {
        unheard[n] += weights[l] * gains[l];
        continue;
      }
      links_.push_back({n, l, place++, column, points[l].antennas, 0, 0, 0, gains[l] / gain[n]});
      column += points[l].antennas;
      points[l].links += 1;
    }
    first_.push_back(size());
    places = std::max<Index>(places, place);
    columns = std::max<Index>(columns, column);
  });
  for (Index l = 0; l < count; ++l) points[l].peak = strongest[l] + load[l];
  arrange();
}

Network::Network(const Network& whole, DeviceList devices)
    : points(whole.points),
      gain(devices.size()),
      unheard(devices.size()),
      places(whole.places),
      columns(whole.columns),
      model_(whole.model_) {
  for (Point& point : points) point.links = 0;
  for (Id i = 0; const Id n : devices) {
    gain[i] = whole.gain[n];
    unheard[i] = whole.unheard[n];
    for (const Link& link : whole.links(n)) {
      links_.emplace_back(link).device = i;
      points[link.layer].links += 1;
    }
    first_.push_back(size());
    ++i;
  }
  arrange();
}

void Network::arrange() {
  std::vector<std::pair<Id, Id>> next;
  for (Index cells = 0; const Point& point : points) {
    next.emplace_back(cells, coefficients);
    cells += point.links;
    coefficients += point.links * point.antennas;
  }
  links_.shrink_to_fit();
  for (Link& link : links_) {
    auto& [cell, offset] = next[link.layer];
    link.cell = cell++;
    link.offset = std::exchange(offset, offset + link.width);
  }
}

Eigen::ArrayXd Network::least_noise(const Pilots& pilots) const {
  // State evolution for known activity, from below, so that stopping early only keeps more links.
  Eigen::ArrayXd noise = Eigen::ArrayXd::Ones(std::ssize(points)), errors(noise.size());
  for (int round = 0; round < most_rounds; ++round) {
    errors.setZero();
    for_devices(model_, pilots, [&](Id, double activity, const Eigen::ArrayXd& gains) {
      errors += activity * gains / (gains + noise);
    });
    const Eigen::ArrayXd last = noise;
    noise = 1 + last * errors / double(pilots.length());
    if (!(noise > noise_growth * last).any()) break;
  }
  return noise;
}

bool Network::serves(const Model& model) const {
  const auto same = [](const Group& one, const Group& other) {
    return one.devices == other.devices && equal(one.gain, other.gain) &&
           typical_activity(one.activity) == typical_activity(other.activity) &&
           equal(*one.link_gain, *other.link_gain);
  };
  return model.access_points() == model_.access_points() && model.paths() == model_.paths() &&
         std::ranges::equal(model.groups(), model_.groups(), same);
}

Eigen::VectorXd Network::background(const Pilots& pilots, const Eigen::VectorXd& activity) const {
  Eigen::ArrayXd total = Eigen::ArrayXd::Zero(std::ssize(points));
  for_devices(model_, pilots, [&](Id n, double, Eigen::ArrayXd& gains) {
    for (const Link& link : links(n)) gains[link.layer] = 0;
    total += activity[n] * gains;
  });
  return total / double(pilots.length());
}

}  // namespace grantfree::receiver
