#include "receiver/subspace.hpp"

#include <cmath>

#include "model/leakage.hpp"
#include "numerics/eigensolver.hpp"

namespace grantfree::receiver {
namespace {

/// Group g with its gains times `scale`, and this factor.
Subspace alone(const Prior& joint, Index g, double scale, Matrix<Complex> factor) {
  const auto& group = joint.activity.groups()[g];
  Prior prior(factor.size() ? factor.rows() : joint.antennas(),
              scale * group.of(joint.channels.gain));
  prior.add_group(group.count, group.activity, std::move(factor),
                  group.of(joint.activity.activities()));
  prior.noise_is_stated = false;
  return {.prior = std::move(prior),
          .first_group = g,
          .first_device = group.first,
          .gain_unit = 1 / scale};
}

/// Group g of an isotropic model, where the leakage is white.
Subspace rescaled(const Prior& joint, Index g, const Leakage& leakage) {
  const double noise = leakage.white(g);
  Subspace subspace = alone(joint, g, 1 / noise, {});
  subspace.scale = std::sqrt(noise);
  subspace.prior.channels.weight *= noise;
  return subspace;
}

Subspace whitened(const Prior& joint, Index g, const Leakage& leakage) {
  const Matrix<Complex> factor = joint.channels.factor(joint.channels.groups[g]);
  const Matrix<Complex> basis = factor.colwise().normalized();
  Eigensolver solver(basis.cols());
  solver.compute(leakage.noise(g, Dense(basis.adjoint())).matrix());
  const Matrix<Complex> axes = basis * solver.vectors();
  const Eigen::VectorXd root = solver.values().cwiseMax(leakage.white(g)).cwiseSqrt();
  const Matrix<Complex> projection = root.cwiseInverse().asDiagonal() * axes.adjoint();

  // A further rotation makes the columns of the whitened factor orthogonal.
  Matrix<Complex> modes = projection * factor;
  solver.compute(Matrix<Complex>(modes.adjoint() * modes));
  modes = modes * solver.vectors();
  const double power = modes.squaredNorm() / basis.cols();
  Subspace subspace = alone(joint, g, power, modes * (1 / std::sqrt(power)));
  subspace.projection = projection;
  subspace.embedding = root.asDiagonal() * axes.transpose();
  subspace.prior.channels.weight = root.cwiseAbs2() / double(joint.antennas());
  return subspace;
}

}  // namespace

std::vector<Subspace> split_by_group(const Prior& joint, Index pilot_length) {
  std::vector<Leakage::Source> sources;
  sources.reserve(joint.groups());
  for (Index g = 0; const GroupChannels& group : joint.channels.groups) {
    sources.push_back({joint.mean_power(g++) / pilot_length,
                       group.isotropic() ? Dense() : Dense(group.factor.adjoint())});
  }
  const Leakage leakage(std::move(sources));
  std::vector<Subspace> subspaces;
  subspaces.reserve(joint.groups());
  const auto separate = joint.channels.isotropic() ? rescaled : whitened;
  for (Index g = 0; g < joint.groups(); ++g) subspaces.push_back(separate(joint, g, leakage));
  return subspaces;
}

SubspaceMap::SubspaceMap(const Context& context, const Subspace& subspace)
    : pilots_(context.pilots),
      team_(context.team),
      network_(subspace.prior.channels.network),
      algebra_(context.algebra<double>()),
      antennas_(std::max(subspace.prior.antennas(), subspace.projection.cols())),
      scale_(subspace.scale),
      gain_unit_(subspace.gain_unit),
      projection_(subspace.projection.rows(), subspace.projection.cols()),
      embedding_(projection_.height(), projection_.width()),
      coordinates_(1, projection_.height()),
      channel_(1, projection_.width()) {
  projection_.matrix() = subspace.projection;
  embedding_.matrix() = subspace.embedding;
  if (projection_.height() > 0 || scale_ != 1 || network_) {
    projected_.emplace(subspace.prior.antennas(), pilots_.length());
  }
}

const Slot* SubspaceMap::project(const Slot& slot) {
  if (!projected_) return nullptr;
  const Panel<double>& own = projected_->received;
  if (projection_.height() > 0) {
    algebra_.multiply({.a = projection_, .b = slot.received, .c = own});
  } else if (network_) {
    for (const Network::Point& point : network_->points) {
      own.matrix().middleRows(point.first, point.antennas) =
          slot.received.matrix().middleRows(point.first, point.antennas) * (1 / point.amplitude);
    }
  } else {
    own.flat() = slot.received.flat() / scale_;
  }
  projected_->energy = own.flat().square().sum();
  return &*projected_;
}

template <class Real>
void SubspaceMap::embed(const Posterior& posterior, double unit,
                        const DetectionBuffers<Real>& result) {
  if (network_) return scatter(posterior, unit, result);
  for (std::complex<Real>* matrix : {result.channels, result.posterior_mean}) {
    std::fill_n(reinterpret_cast<Real*>(matrix), 2 * pilots_.devices() * antennas_, Real(0));
  }
  const auto write = [&](Index n, const auto* row) {
    const auto write_scaled = [&](double factor, std::complex<Real>* matrix) {
      std::transform(row, row + antennas_, matrix + n * antennas_,
                     [&](Complex value) { return std::complex<Real>(factor * value); });
    };
    const double scale = unit * scale_ / pilots_.norm(n);
    write_scaled(scale * result.probability[n], result.posterior_mean);
    if (result.active[n]) write_scaled(scale, result.channels);
  };
  const auto write_all = [&](const auto& channels) {
    for (Index n = 0; n < channels.height(); ++n) {
      if (!result.active[n] && result.probability[n] < tuning::least_reported) continue;
      if (projection_.height() == 0) {
        write(n, channels[n]);
        continue;
      }
      std::copy_n(channels[n], channels.width(), coordinates_[0]);
      algebra_.multiply({.a = coordinates_, .b = embedding_, .c = channel_});
      write(n, channel_[0]);
    }
  };
  if (posterior.has_channels()) std::visit(write_all, posterior.channels);
}

template <class Real>
void SubspaceMap::scatter(const Posterior& posterior, double unit,
                          const DetectionBuffers<Real>& result) const {
  const auto write = [&](Id n, const auto* row, double factor, std::complex<Real>* matrix) {
    std::complex<Real>* const to = matrix + n * antennas_;
    std::fill_n(reinterpret_cast<Real*>(to), 2 * antennas_, Real(0));
    if (factor == 0 || !posterior.has_channels()) return;
    for (const Link& link : network_->links(n)) {
      const Network::Point& point = network_->points[link.layer];
      const double scale = factor * point.amplitude;
      std::transform(row + link.column, row + link.column + link.width, to + point.first,
                     [&](Complex value) { return std::complex<Real>(scale * value); });
    }
  };
  team_.run([&](Index thread) {
    const Index devices = pilots_.devices(), threads = team_.size();
    for (Id n = devices * thread / threads; n < devices * (thread + 1) / threads; ++n) {
      const double scale = unit / pilots_.norm(n), p = result.probability[n];
      const bool reported = result.active[n] || p >= tuning::least_reported;
      const auto write_both = [&](const auto& channels) {
        write(n, channels[n], reported ? scale * p : 0, result.posterior_mean);
        write(n, channels[n], result.active[n] ? scale : 0, result.channels);
      };
      std::visit(write_both, posterior.channels);
    }
  });
}

template void SubspaceMap::embed(const Posterior&, double, const DetectionBuffers<float>&);
template void SubspaceMap::embed(const Posterior&, double, const DetectionBuffers<double>&);

void SubspaceMap::write_errors(const Posterior& posterior, const ChannelPrior& prior, double unit,
                               const bool* active, double* variance) const {
  Eigen::Map<Eigen::ArrayXd> errors(variance, pilots_.devices());
  errors = gain_unit_ * prior.gain;
  for (Index n = 0; posterior.has_channels() && n < errors.size(); ++n) {
    if (active[n]) errors[n] = posterior.variance[n];
  }
  errors *= (unit / pilots_.norms().array()).square();
}

}  // namespace grantfree::receiver
