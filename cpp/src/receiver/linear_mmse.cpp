#include "receiver/linear_mmse.hpp"

#include <cmath>
#include <utility>

namespace grantfree::receiver {

LinearMmse::LinearMmse(const Context& context)
    : context_(context),
      algebra_(context.variant, context.team),
      amplitude_(context.prior.devices()),
      pilots_(tile_size, context.pilots.length()),
      tile_(tile_size, context.prior.antennas),
      block_(context.prior.antennas, context.pilots.length()),
      solution_(amplitude_.size(), tile_.width()),
      residual_(amplitude_.size(), tile_.width()),
      direction_(amplitude_.size(), tile_.width()),
      product_(amplitude_.size(), tile_.width()),
      scaling_(amplitude_.size(), tile_.width()) {
  const Index antennas = block_.height(), length = block_.width();
  devices_.reserve(amplitude_.size());
  for (const Population& group : context.prior.groups) {
    const Index rank = context.prior.rank(group), stored = group.factor.cols();
    groups_.push_back({rank,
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

bool LinearMmse::solve(const Slot& slot, const Eigen::VectorXd& power, double tolerance,
                       int max_iterations) {
  const double noise = slot.resolvable(context_.prior.noise, 1e-20);
  double unknowns = 0;
  devices_.clear();
  for (size_t g = 0; g < groups_.size(); ++g) {
    const Population& group = context_.prior.groups[g];
    const size_t first = devices_.size();
    for (Id n = group.first; n < group.first + group.count; ++n) {
      if (power[n] <= 0) continue;
      const Index row = std::ssize(devices_);
      devices_.push_back(n);
      amplitude_[row] = std::sqrt(power[n] / noise);
      for (Index i = 0; i < groups_[g].rank; ++i) {
        const double mode =
            group.isotropic() ? 1 : groups_[g].adjoint.matrix().row(i).squaredNorm();
        scaling_[row][i] = Complex(1, 1) / (1 + mode * power[n] / noise);
      }
      unknowns += groups_[g].rank;
    }
    groups_[g].devices = std::span(devices_).subspan(first);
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

  for (const Modes& group : groups_) {
    const Index row = group.devices.data() - devices_.data(), count = std::ssize(group.devices);
    const Panel<double>& scaled = group.isotropic ? product_ : direction_;
    algebra_.mix({.rows = count,
                  .width = group.rank,
                  .a = solution_.from(row),
                  .a_weight = amplitude_.data() + row,
                  .out = scaled.from(row)});
    if (group.isotropic) continue;
    algebra_.multiply({count, block_.height(), group.rank, scaled.from(row), Form::plain,
                       group.transpose, product_.from(row)});
  }
  return done();
}

template <class Action>
void LinearMmse::for_tiles(const Modes& group, Action action) {
  for_each_tile(group.devices, [&](std::span<const Id> devices) {
    context_.pilots.gather(devices, pilots_);
    action(devices.data() - devices_.data(), std::ssize(devices));
  });
}

void LinearMmse::correlate(const Panel<double>& block, const Panel<double>& out) {
  for (const Modes& group : groups_) {
    if (group.devices.empty()) continue;
    if (group.isotropic) {
      group.filter.signals().flat() = block.flat();
    } else {
      algebra_.multiply({group.rank, block.width(), block.height(), group.adjoint, Form::plain,
                         block, group.filter.signals()});
    }
    group.filter.prepare();
    for_tiles(group, [&](Index row, Index count) {
      group.filter.apply(count, pilots_, tile_);
      algebra_.mix({.rows = count,
                    .width = group.rank,
                    .a = tile_,
                    .a_weight = &amplitude_[row],
                    .out = out.from(row)});
    });
  }
}

void LinearMmse::synthesize(const Panel<double>& coordinates) {
  block_.clear();
  for (const Modes& group : groups_) {
    if (group.devices.empty()) continue;
    group.signal.clear();
    for_tiles(group, [&](Index row, Index count) {
      algebra_.mix({.rows = count,
                    .width = group.rank,
                    .a = coordinates.from(row),
                    .a_weight = &amplitude_[row],
                    .out = tile_});
      algebra_.multiply({group.rank, block_.width(), count, tile_, Form::transpose, pilots_,
                         group.isotropic ? block_ : group.signal, 1, true});
    });
    if (group.isotropic) continue;
    algebra_.multiply({block_.height(), block_.width(), group.rank, group.adjoint, Form::adjoint,
                       group.signal, block_, 1, true});
  }
}

}  // namespace grantfree::receiver
