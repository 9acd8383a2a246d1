#include "receiver/results.hpp"

namespace grantfree::receiver {

ResultWriter::ResultWriter(const Pilots& pilots, SubspaceMap& map)
    : pilots_(pilots),
      map_(map),
      scale_(pilots.norms().array().square().inverse()),
      weights_(pilots.layout().width()),
      paths_(pilots.layout().paths, map.antennas()) {
  for (Id n = 0; pilots.paths() && n < pilots.devices(); n += paths_.rows()) {
    scale_.segment(n, paths_.rows()) *= pilots.mixing(n).colwise().squaredNorm().array();
  }
}

void ResultWriter::write_beliefs(const Posterior& posterior, const ActivityPrior& prior,
                                 const DeviceBuffers& result) const {
  const Layout layout = posterior.layout;
  for (Id n = 0, first = 0; first < pilots_.devices(); ++n, first += layout.width()) {
    result.llr[n] = prior.sender_llr(&posterior.llr[first]);
    result.probability[n] = layout.active(posterior.probability, first);
    if (!result.choice) continue;
    const Id best = layout.best(posterior.llr, first);
    result.choice[n] = (best - first) / layout.paths;
    result.choice_probability[n] =
        layout.choices == 1
            ? 1
            : std::min(std::exp(posterior.llr[best] - result.llr[n]) / layout.choices, 1.0);
  }
}

void ResultWriter::write_errors(const Posterior& posterior, const Prior& prior, double unit,
                                const DeviceBuffers& result) {
  const Layout layout = posterior.layout;
  const double unknown = map_.gain_unit() / layout.choices;
  for (Id n = 0, first = 0; first < pilots_.devices(); ++n, first += layout.width()) {
    double total = 0;
    if (result.active[n] && posterior.has_channels()) {
      prior.activity.sender_llr(&posterior.llr[first], weights_.data());
      for (Id column = first; const double weight : weights_) {
        const double doubt =
            weight < 1 ? (1 - weight) * posterior.channel_power(prior.channels, column) : 0;
        total += scale_[column] * weight * (posterior.variance[column] + doubt);
        ++column;
      }
    } else {
      for (Id column = first; column < first + layout.width(); ++column) {
        total += scale_[column] * unknown * prior.channels.gain[column];
      }
    }
    result.error_variance[n] = unit * unit * total;
  }
}

template <class Real>
void ResultWriter::write_channels(const Posterior& posterior, const ActivityPrior& prior,
                                  double unit, Id sender, std::complex<Real>* rows) {
  const Index paths = paths_.rows(), width = std::ssize(weights_), first = sender * width;
  Eigen::Map<Matrix<std::complex<Real>>> all(rows, width, paths_.cols());
  prior.sender_llr(&posterior.llr[first], weights_.data());
  for (Index i = 0; i < width; i += paths) {
    const double scale = unit * weights_[i];
    if (scale == 0 || !posterior.has_channels()) {
      all.middleRows(i, paths).setZero();
    } else if (pilots_.paths() && pilots_.paths()->rows) {
      for (Index p = 0; p < paths; ++p) map_.embed(posterior, first + i + p, scale, &paths_(p, 0));
      all.middleRows(i, paths) =
          pilots_.mixing(first + i).lazyProduct(paths_).template cast<std::complex<Real>>();
    } else {
      for (Index p = 0; p < paths; ++p) {
        const double root = pilots_.paths() ? pilots_.mixing(0)(p, p).real() : 1;
        map_.embed(posterior, first + i + p, root * scale, &all(i + p, 0));
      }
    }
  }
}

template void ResultWriter::write_channels(const Posterior&, const ActivityPrior&, double, Id,
                                           std::complex<float>*);
template void ResultWriter::write_channels(const Posterior&, const ActivityPrior&, double, Id,
                                           std::complex<double>*);

}  // namespace grantfree::receiver
