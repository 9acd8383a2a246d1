#include "receiver/decisions/mismatch.hpp"

#include <cmath>

namespace grantfree::receiver {
namespace {

using namespace tuning::mismatch;

/// Whether a mean of `count` unit exponentials is off by `factor` or more.
bool departs(double mean, double count, double factor) {
  return (mean > factor || mean < 1 / factor) && count * (mean - 1 - std::log(mean)) > surprise;
}

bool contradicts_noise(const Outcome& outcome, const Prior& prior) {
  const double seen = outcome.noise * outcome.residual_ratio();
  const bool rounding_dominates = outcome.rounded && seen < outcome.noise;
  return prior.noise_is_stated && !rounding_dominates &&
         departs(seen / (outcome.rounded ? outcome.noise : prior.noise), outcome.freedom(),
                 noise_factor);
}

bool contradicts_activity(const Posterior& posterior, const Prior& prior) {
  const auto departs = [](double seen, double expected, double count) {
    return (seen > activity_factor * expected || activity_factor * seen < expected) &&
           relative_entropy(seen, expected, count) > surprise;
  };
  for (const auto& group : prior.activity.groups()) {
    const double count = prior.layout().senders(group).count;
    if (departs(posterior.active(group), group.activity * count, count)) return true;
  }
  return departs(posterior.active(), prior.activity.expected(), prior.senders());
}

bool contradicts_links(const Posterior& posterior, const ChannelPrior& prior) {
  double ratios = 0, modes = 0;
  const auto add_all = [&](const auto& channels) {
    for (Id n = 0; n < prior.gain.size(); ++n) {
      if (posterior.probability[n] < 0.5) continue;
      for (const Link& link : prior.network->links(n)) {
        const double gain = prior.gain[n] * link.share;
        if (gain < telling_snr * posterior.point_noise[link.layer]) continue;
        ratios += channels.reals(n, link.column, link.width).square().sum() / gain;
        modes += link.width;
      }
    }
  };
  std::visit(add_all, posterior.channels);
  return modes > 0 && departs(ratios / modes, modes, gain_factor);
}

}  // namespace

bool leaves_too_much(const Outcome& outcome) {
  return outcome.residual_ratio() > 1 &&
         departs(outcome.residual_ratio(), outcome.freedom(), inconsistent_factor);
}

bool shows_more_noise(const Outcome& outcome) {
  const double ratio = outcome.residual_ratio();
  return ratio > noise_factor && outcome.freedom() * (ratio - 1 - std::log(ratio)) > suspicion;
}

bool contradicts_levels(const Posterior& posterior, const Prior& prior) {
  return contradicts_noise(posterior.outcome, prior) || contradicts_activity(posterior, prior);
}

bool suggests_more_noise(const Posterior& posterior, const Prior& prior) {
  const double ratio = posterior.outcome.residual_ratio(), expected = prior.activity.expected();
  const double seen = std::max(posterior.active(), expected);
  return prior.noise_is_stated && ratio > noise_factor &&
         posterior.outcome.freedom() * (ratio - 1 - std::log(ratio)) +
                 relative_entropy(seen, expected, prior.senders()) >
             suspicion;
}

bool contradicts_gains(const Posterior& posterior, const ChannelPrior& prior) {
  if (prior.network) return contradicts_links(posterior, prior);
  const double least_gain = telling_snr * posterior.outcome.effective_noise();
  double ratios = 0, devices = 0, modes = 0;
  for (const GroupChannels& group : prior.groups) {
    const double rank = prior.antennas / group.peak();
    for (Id n = group.first; n < group.end(); ++n) {
      if (posterior.probability[n] < 0.5 || prior.gain[n] < least_gain) continue;
      ratios += posterior.channel_energy(n) / (prior.antennas * prior.gain[n]);
      devices += 1;
      modes += rank;
    }
  }
  return devices > 0 && departs(ratios / devices, modes, gain_factor);
}

StructureTest::StructureTest(const Context& context, const Prior& prior)
    : context_(context),
      algebra_(context.algebra<double>()),
      directions_(std::min(prior.devices(), most_directions), prior.channels.columns()),
      gram_(std::min(prior.channels.coordinates,
                     std::max(context.pilots.length(), directions_.height())),
            std::min(prior.channels.coordinates,
                     std::max(context.pilots.length(), directions_.height()))) {}

bool StructureTest::fails(const Posterior& posterior, const Prior& prior) {
  const Panel<double>& score = posterior.score;
  const Outcome& outcome = posterior.outcome;
  if (score.height() == 0 || !prior.noise_is_stated || outcome.rounded) return false;
  const Index antennas = prior.antennas(), length = score.width();

  // Where there are too few antennas to show a direction, a narrow band shows from symbol to
  // symbol.
  if (antennas < tuning::many_antennas && !context_.pilots.coherent()) {
    const auto rows = score.matrix();
    const Complex lagged =
        rows.leftCols(length - 1).conjugate().cwiseProduct(rows.rightCols(length - 1)).sum();
    if (outcome.freedom() * std::norm(lagged) > surprise * std::pow(outcome.score_energy, 2)) {
      return true;
    }
  }
  if (antennas == 1) return false;
  if (directional(score, outcome.freedom() / antennas, antennas)) return true;

  Index count = 0;
  for (Id n = 0; n < prior.devices() && count < directions_.height(); ++n) {
    if (posterior.probability[n] <= 0.5) continue;
    auto row = directions_.matrix().row(count++);
    std::visit(
        [&](const auto& channels) { row = channels.matrix().row(n).template cast<Complex>(); },
        posterior.channels);
    row.normalize();
  }
  // The estimates are all drawn from the T rows of Y, which makes them less than independent.
  return count > 1 &&
         directional(directions_.top(count), 1 / (1.0 / count + 1.0 / length), antennas);
}

bool StructureTest::directional(const Rows<double>& vectors, double count, double dimensions) {
  // Both Gram matrices have the same eigenvalues.
  const Index size = std::min(vectors.height, vectors.width);
  const Rows<double> gram = gram_.top(size).left(size);
  if (size == vectors.height) {
    algebra_.dots({.a = vectors, .b = vectors, .c = gram, .upper = true});
  } else {
    algebra_.multiply({.a = vectors,
                       .form = Form::adjoint,
                       .b = vectors,
                       .c = gram,
                       .triangle = Triangle::upper_c});
  }
  // John's test of sphericity: this is chi-square with dimensions^2 - 1 degrees of freedom.
  const auto square = gram_.matrix().topLeftCorner(size, size);
  double squares = square.diagonal().squaredNorm();
  for (Index i = 0; i < size; ++i) squares += 2 * square.row(i).tail(size - 1 - i).squaredNorm();
  const double spread = dimensions * squares / std::norm(square.trace()) - 1;
  const double freedom = dimensions * dimensions - 1, ratio = count * dimensions * spread / freedom;
  return ratio > 1 && departs(ratio, freedom / 2, direction_factor);
}

}  // namespace grantfree::receiver
