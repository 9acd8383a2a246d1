#include "receiver/gaussian/gaussian_model.hpp"

#include <numeric>

namespace grantfree::receiver {

template <class Real>
LayeredModel<Real>::LayeredModel(const Context& context, const Prior& prior, const Layers& layers)
    : layers(layers),
      sites(context, prior.devices(), layers),
      cavities(prior.devices(), layers),
      denoiser(context, prior.channels, layers, sites.roster),
      context_(context),
      everyone_(prior.devices()) {
  std::iota(everyone_.begin(), everyone_.end(), 0);
}

template <class Real>
void LayeredModel<Real>::evaluate(const Slot& slot, const Prior& prior,
                                  const Eigen::VectorXd& power, Posterior& result,
                                  const Posterior* start, DeviceList devices) {
  this->start(slot, prior, power);
  if (start) result.llr = start->llr;
  visit(prior, start ? devices : everyone_, result.llr);
  result.outcome = {.algorithm = Algorithm::ep};
  finish(prior, start, result);
}

template <class Real>
double LayeredModel<Real>::log_likelihood(const Slot& slot, const Prior& prior,
                                          const Eigen::VectorXd& power) {
  sites.start(slot, prior, power);
  double total = 0;
  for (auto& system : sites.systems()) total += system.log_likelihood();
  return total;
}

template <class Real>
void LayeredModel<Real>::start(const Slot& slot, const Prior& prior, const Eigen::VectorXd& power,
                               double faint) {
  sites.start(slot, prior, power, faint);
  cavities.scalar.setZero();
  denoiser.reset();
}

template <class Real>
void LayeredModel<Real>::visit(const Prior& prior, DeviceList devices, Eigen::VectorXd& llr) {
  sites.visit(prior.channels, devices, cavities, denoiser);
  denoiser.collect(prior, cavities, devices, llr);
}

template <class Real>
void LayeredModel<Real>::visibility(Eigen::VectorXd& groups) {
  groups.setZero();
  for (Index l = 0; auto& system : sites.systems()) {
    groups += system.precision_trace() / double(context_.pilots.length()) * layers.share.col(l++);
  }
}

template <class Real>
void LayeredModel<Real>::measure(Outcome& outcome) {
  outcome.noise = sites.noise();
  outcome.precision_trace = outcome.score_energy = 0;
  for (auto& system : sites.systems()) {
    outcome.precision_trace += system.precision_trace();
    outcome.score_energy += system.score_energy();
  }
}

template <class Real>
void LayeredModel<Real>::finish(const Prior& prior, const Posterior* start, Posterior& result) {
  denoiser.finish(prior.channels, cavities, start, result);
  measure(result.outcome);
  if (result.score.height() > 0) {
    result.score.matrix() = sites.systems()[0].score().template cast<Complex>();
  }
  if (layers.network) {
    for (Index l = 0; auto& system : sites.systems()) {
      result.point_noise[l] =
          double(layers.width_of(l) * context_.pilots.length()) / system.precision_trace();
      ++l;
    }
  }
  visibility(result.free_share);
  result.free_share *= sites.noise() / prior.antennas();
  result.complete(context_, prior);
}

template class LayeredModel<float>;
template class LayeredModel<double>;

}  // namespace grantfree::receiver
