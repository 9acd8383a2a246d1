#pragma once

#include <random>

#include "grantfree/receiver.hpp"

/// A seeded model with its pilots, from which to draw slots.
struct Uplink {
  using Index = grantfree::Index;
  using Matrix = grantfree::Matrix<grantfree::Complex>;

  struct Slot {
    grantfree::Vector<bool> active;
    grantfree::Vector<Index> choice;
    Matrix signal, received;  ///< The signal has a row for each column of each device.
  };

  /// Two groups; if `rank` is positive, each has a random covariance of that rank.
  Uplink(Index devices, Index length, Index antennas, double activity, Index rank = 0)
      : model({group(devices / 2, antennas, activity, rank),
               group(devices - devices / 2, antennas, activity, rank)},
              antennas, length),
        pilots(normal(length, devices) * (1 / std::sqrt(length))) {}

  /// Gives each device its own activity, and its own gain at each of these access points.
  void distribute(const std::vector<grantfree::AccessPoint>& points) {
    std::vector<grantfree::Group> groups = model.groups();
    for (grantfree::Group& group : groups) {
      group.link_gain = normal(group.devices, Index(points.size())).cwiseAbs2().cwiseAbs2() / 100;
      group.device_activity.setLinSpaced(group.devices, 0, 2 * group.activity);
    }
    model = model.replace(groups, points, model.pilot_length());
  }

  /// Gives each device these columns. They are unrelated, unless each choice turns the phase of the
  /// last by `cycles` over the pilot.
  void widen(const grantfree::Signature& signature, double cycles = 0) {
    const Index length = model.pilot_length(), paths = Index(signature.paths.size());
    model = model.replace(model.groups(), model.access_points(), length, signature);
    pilots = normal(length, model.devices() * model.columns()) * (1 / std::sqrt(length));
    for (Index t = 0; cycles > 0 && t < length; ++t) {
      const auto turn = std::polar(1.0, 2 * std::acos(-1.0) * cycles * double(t) / double(length));
      for (Index n = 0; n < pilots.cols(); ++n) {
        if (n % model.columns() >= paths) pilots(t, n) = turn * pilots(t, n - paths);
      }
    }
  }

  Slot draw() {
    Slot slot{grantfree::Vector<bool>(model.devices()),
              grantfree::Vector<Index>::Zero(model.devices()),
              Matrix::Zero(pilots.cols(), model.antennas()),
              normal(model.pilot_length(), model.antennas())};
    for (Index g = 0, n = 0; g < 2; ++g) {
      const grantfree::Group& from = model.groups()[g];
      for (Index i = 0; i < from.devices; ++i, ++n) {
        slot.active[n] = std::bernoulli_distribution(from.activity_of(i))(random);
        if (!slot.active[n]) continue;
        if (model.choices() > 1) slot.choice[n] = Index(random() % model.choices());
        Index column = n * model.columns() + slot.choice[n] * Index(model.paths().size());
        for (const double share : model.paths()) {
          slot.signal.row(column) = std::sqrt(share) * channel(g, i);
          slot.received += pilots.col(column).lazyProduct(slot.signal.row(column));
          ++column;
        }
      }
    }
    return slot;
  }

  /// One row, for a device that is counted within its group.
  Matrix channel(Index g, Index device) {
    const grantfree::Group& from = model.groups()[g];
    const Matrix& factor = model.factor(g);
    Matrix row = from.isotropic()
                     ? normal(1, model.antennas())
                     : Matrix(normal(1, factor.cols()).lazyProduct(factor.transpose()));
    for (Index l = 0; l < Index(model.access_points().size()); ++l) {
      row.middleCols(model.first_antenna(l), model.access_points()[l].antennas) *=
          std::sqrt(from.gain_of(device, l));
    }
    return row;
  }

  Matrix normal(Index rows, Index columns) {
    std::normal_distribution<double> part(0, std::sqrt(0.5));
    Matrix matrix(rows, columns);
    for (auto& value : matrix.reshaped()) value = {part(random), part(random)};
    return matrix;
  }

  grantfree::Group group(Index devices, Index antennas, double activity, Index rank) {
    grantfree::Vector<double> gain(devices);
    for (double& value : gain)
      value = std::pow(10, std::uniform_real_distribution(2.0, 3.0)(random));
    if (rank == 0) return {devices, activity, gain};
    const Matrix factor = normal(antennas, rank);
    return {devices, activity, gain, factor.lazyProduct(factor.adjoint()) * (1.0 / rank)};
  }

  std::mt19937_64 random{1};  // NOLINT(bugprone-random-generator-seed)
  grantfree::Model model;
  Matrix pilots;
};

/// Every algorithm, and each option that takes another path through the code.
inline std::vector<grantfree::ReceiverOptions> all_options() {
  using namespace grantfree;
  std::vector<ReceiverOptions> all(10);
  all[1].algorithm = Algorithm::amp;
  all[2].algorithm = Algorithm::ep;
  all[3].algorithm = Algorithm::covariance_ml;
  all[4].precision = Precision::float64;
  all[5].false_alarm = {1e-4};
  all[6].learn.activity = all[6].learn.noise_variance = true;
  all[7].threads = 3;
  all[8].threads = 2;
  all[8].algorithm = Algorithm::ep;
  all[9].threads = 2;
  all[9].per_group = true;
  return all;
}
