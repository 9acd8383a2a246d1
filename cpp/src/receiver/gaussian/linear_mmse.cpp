#include "receiver/gaussian/linear_mmse.hpp"

#include <cmath>
#include <utility>

namespace grantfree::receiver {

LinearMmse::LinearMmse(const Context& context, const ChannelPrior& prior)
    : pilots_(context.pilots),
      algebra_(context.algebra<double>()),
      amplitude_(prior.gain.size()),
      gathered_(tile_size, context.pilots.length()),
      tile_(tile_size, prior.coordinates),
      block_(prior.coordinates, context.pilots.length()),
      solution_(amplitude_.size(), tile_.width()),
      residual_(amplitude_.size(), tile_.width()),
      direction_(amplitude_.size(), tile_.width()),
      product_(amplitude_.size(), tile_.width()),
      scaling_(amplitude_.size(), tile_.width()) {
  const Index antennas = block_.height(), length = block_.width();
  devices_.reserve(amplitude_.size());
  for (const GroupChannels& group : prior.groups) {
    const Index rank = std::min(prior.rank(group), antennas), stored = group.factor.cols();
    groups_.push_back({group,
                       rank,
                       group.isotropic(),
                       {stored, antennas},
                       {stored, antennas},
                       {rank, length},
                       {algebra_, rank, length},
                       {}});
    if (group.isotropic()) continue;
    groups_.back().adjoint.matrix() = group.factor.adjoint();
    groups_.back().transpose.matrix() = group.factor.transpose();
  }
}

bool LinearMmse::solve(const Slot& slot, double noise, const Eigen::VectorXd& power,
                       double tolerance, int max_iterations) {
  noise = slot.resolvable(noise, tuning::gaussian::linear_rounding);
  double unknowns = 0;
  devices_.clear();
  for (GroupFactor& group : groups_) {
    const size_t first = devices_.size();
    for (Id n = group.first; n < group.end(); ++n) {
      if (power[n] <= 0) continue;
      const Index row = std::ssize(devices_);
      devices_.push_back(n);
      amplitude_[row] = std::sqrt(power[n] / noise);
      for (Index i = 0; i < group.rank; ++i) {
        const double mode = group.isotropic ? 1 : group.adjoint.matrix().row(i).squaredNorm();
        scaling_[row][i] = Complex(1, 1) / (1 + mode * power[n] / noise);
      }
      unknowns += group.rank;
    }
    group.present = std::span(devices_).subspan(first);
  }

  const auto used = [&](const Panel<double>& panel) { return panel.flat(std::ssize(devices_)); };
  auto solution = used(solution_), residual = used(residual_), direction = used(direction_);
  auto product = used(product_), scaling = used(scaling_);
  solution.setZero();
  residual.setZero();
  product.setZero();
  correlate(slot.received, residual_);
  direction = scaling * residual;
  double alignment = (direction * residual).sum();
  // The matrix is at least I, so the residual bounds the error in the posterior's own metric.
  const auto done = [&] {
    return residual.square().sum() <= tolerance * tolerance * unknowns * noise;
  };
  for (int iteration = 0; iteration < max_iterations && !done(); ++iteration) {
    synthesize(direction_);
    correlate(block_, product_);
    product += direction;
    const double length = alignment / (direction * product).sum();
    solution += length * direction;
    residual -= length * product;
    const double previous = std::exchange(alignment, (scaling * residual.square()).sum());
    direction = scaling * residual + alignment / previous * direction;
  }

  for (const GroupFactor& group : groups_) {
    const Index row = group.present.data() - devices_.data(), count = std::ssize(group.present);
    const Rows<double> scaled =
        (group.isotropic ? product_ : direction_).slice(row, count).left(group.rank);
    algebra_.mix({.a = solution_.slice(row, count).left(group.rank),
                  .a_weight = amplitude_.data() + row,
                  .out = scaled});
    if (!group.isotropic) {
      algebra_.multiply({.a = scaled, .b = group.transpose, .c = product_.slice(row, count)});
    }
  }
  return done();
}

template <class Action>
void LinearMmse::for_tiles(const GroupFactor& group, Action action) {
  for_each_tile(group.present, [&](DeviceList tile) {
    action(tile.data() - devices_.data(), pilots_.gather(tile, gathered_));
  });
}

void LinearMmse::correlate(const Panel<double>& block, const Panel<double>& out) {
  for (const GroupFactor& group : groups_) {
    if (group.present.empty()) continue;
    if (group.isotropic) {
      group.filter.signals().flat() = block.flat();
    } else {
      algebra_.multiply({.a = group.adjoint, .b = block, .c = group.filter.signals()});
    }
    group.filter.prepare();
    for_tiles(group, [&](Index row, const Rows<double>& pilots) {
      const Rows<double> outputs = tile_.top(pilots.height).left(group.rank);
      group.filter.apply(pilots, outputs);
      algebra_.mix({.a = outputs,
                    .a_weight = &amplitude_[row],
                    .out = out.slice(row, pilots.height).left(group.rank)});
    });
  }
}

void LinearMmse::synthesize(const Panel<double>& coordinates) {
  block_.clear();
  for (const GroupFactor& group : groups_) {
    if (group.present.empty()) continue;
    group.signal.clear();
    for_tiles(group, [&](Index row, const Rows<double>& pilots) {
      const Rows<double> signals = tile_.top(pilots.height).left(group.rank);
      algebra_.mix({.a = coordinates.slice(row, pilots.height).left(group.rank),
                    .a_weight = &amplitude_[row],
                    .out = signals});
      algebra_.multiply({.a = signals,
                         .form = Form::transpose,
                         .b = pilots,
                         .c = group.isotropic ? block_ : group.signal,
                         .add = true});
    });
    if (group.isotropic) continue;
    algebra_.multiply(
        {.a = group.adjoint, .form = Form::adjoint, .b = group.signal, .c = block_, .add = true});
  }
}

}  // namespace grantfree::receiver
