#include "receiver/subspace.hpp"

#include <cmath>

#include "model/leakage.hpp"
#include "numerics/eigensolver.hpp"

namespace grantfree::receiver {
namespace {

template <class Values>
void assign(const kernels::EitherPanel& to, const Values& values) {
  std::visit(
      [&]<class Real>(const Panel<Real>& rows) {
        rows.matrix() = values.template cast<std::complex<Real>>();
      },
      to);
}

/// Group g with its gains times `scale`, and this factor.
Subspace alone(const Prior& joint, Index g, double scale, Matrix<Complex> factor) {
  const auto& group = joint.activity.groups()[g];
  Prior prior(factor.size() ? factor.rows() : joint.antennas(),
              scale * group.of(joint.channels.gain), joint.activity.part(g));
  prior.channels.add_group({0, group.count}, std::move(factor));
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

Prior compressed(Prior prior, Index pilot_length) {
  if (prior.channels.isotropic() &&
      prior.antennas() >= tuning::compression::least_ratio * pilot_length &&
      prior.dynamic_range(pilot_length) < tuning::compression::widest_range) {
    prior.channels.coordinates = pilot_length;
  }
  return prior;
}

SubspaceMap::SubspaceMap(const Context& context, const Subspace& subspace, Index coordinates)
    : context_(context),
      network_(subspace.prior.channels.network),
      antennas_(std::max(subspace.prior.antennas(), subspace.projection.cols())),
      scale_(subspace.scale),
      gain_unit_(subspace.gain_unit),
      embedding_(kernels::make_panel(
          context.pilots.single(),
          coordinates < antennas_ || subspace.projection.size() > 0 ? coordinates : 0, antennas_)),
      channel_(kernels::make_panel(context.pilots.single(), 1, antennas_)),
      projection_(subspace.projection.rows(), subspace.projection.cols()),
      inverse_(coordinates < subspace.prior.antennas() ? coordinates : 0, coordinates),
      span_(inverse_.height() > 0 ? antennas_ : 0, coordinates) {
  projection_.matrix() = subspace.projection;
  if (projection_.height() > 0) assign(embedding_, subspace.embedding);
  if (projection_.height() > 0 || span_.height() > 0 || scale_ != 1 || network_) {
    projected_ = std::make_unique<Slot>(coordinates, context.pilots.length());
  }
}

void SubspaceMap::compress(const Slot& slot) {
  const Algebra<double> algebra = context_.algebra<double>();
  const Panel<double>& root = projected_->received;
  algebra.multiply_in_parallel({.a = slot.received,
                                .form = Form::adjoint,
                                .b = slot.received,
                                .c = root,
                                .triangle = Triangle::upper_c});
  algebra.factorize({.gram = root,
                     .shift = tuning::compression::shift * (slot.energy + 1),
                     .root = root,
                     .inverse = inverse_});
  algebra.multiply_in_parallel(
      {.a = slot.received, .b = inverse_, .c = span_, .triangle = Triangle::upper_b});
  root.matrix().triangularView<Eigen::StrictlyLower>().setZero();
  root.flat() /= scale_;
  assign(embedding_, span_.matrix().transpose());
}

const Slot* SubspaceMap::project(const Slot& slot) {
  if (!projected_) return nullptr;
  const Panel<double>& own = projected_->received;
  if (span_.height() > 0) {
    compress(slot);
  } else if (projection_.height() > 0) {
    context_.algebra<double>().multiply({.a = projection_, .b = slot.received, .c = own});
  } else if (network_) {
    for (const Network::Point& point : network_->points) {
      own.matrix().middleRows(point.first, point.antennas) =
          slot.received.matrix().middleRows(point.first, point.antennas) * (1 / point.amplitude);
    }
  } else {
    own.flat() = slot.received.flat() / scale_;
  }
  projected_->energy = own.flat().square().sum();
  return projected_.get();
}

template <class Real>
void SubspaceMap::embed(const Posterior& posterior, Id n, double scale, std::complex<Real>* row) {
  scale *= scale_ / context_.pilots.norm(n);
  const auto write = [&](const auto* from, Index count, double factor, Index first) {
    std::transform(from, from + count, row + first,
                   [&](Complex value) { return std::complex<Real>(factor * value); });
  };
  const auto write_from = [&]<class Stored>(const Panel<Stored>& channels) {
    const auto& embedding = std::get<Panel<Stored>>(embedding_);
    if (network_) {
      std::fill_n(reinterpret_cast<Real*>(row), 2 * antennas_, Real(0));
      for (const Link& link : network_->links(n)) {
        const Network::Point& point = network_->points[link.layer];
        write(channels[n] + link.column, link.width, scale * point.amplitude, point.first);
      }
    } else if (embedding.height() > 0) {
      const auto& channel = std::get<Panel<Stored>>(channel_);
      context_.algebra<Stored>().multiply(
          {.a = channels.slice(n, 1), .b = embedding, .c = channel});
      write(channel[0], antennas_, scale, 0);
    } else {
      write(channels[n], antennas_, scale, 0);
    }
  };
  std::visit(write_from, posterior.channels);
}

template void SubspaceMap::embed(const Posterior&, Id, double, std::complex<float>*);
template void SubspaceMap::embed(const Posterior&, Id, double, std::complex<double>*);

}  // namespace grantfree::receiver
