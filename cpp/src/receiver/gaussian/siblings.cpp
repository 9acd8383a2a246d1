#include "receiver/gaussian/siblings.hpp"

#include <limits>

namespace grantfree::receiver {
namespace {

Index most_sites(Layout layout) {
  return std::clamp<Index>(tuning::signature::most_sites, layout.paths, layout.width());
}

}  // namespace

template <class Real>
Siblings<Real>::Siblings(const Algebra<Real>& algebra, const Pilots& pilots, const Layers& layers)
    : algebra_(algebra),
      pilots_(pilots),
      layers_(layers),
      amplitude_(pilots.layout().width()),
      precision_(amplitude_),
      added_(amplitude_),
      whitened_(std::ssize(amplitude_), pilots.length()),
      regained_(whitened_.height(), most_sites(pilots.layout())),
      outputs_(whitened_.height(), layers.width),
      overlaps_(whitened_.height(), regained_.width()),
      gathered_(whitened_.height(), pilots.length()),
      square_(regained_.width(), regained_.width()),
      inverse_(regained_.width(), regained_.width()),
      rows_(regained_.width(), layers.width),
      solved_(regained_.width(), layers.width) {
  sited_.reserve(amplitude_.size());
}

template <class Real>
void Siblings<Real>::observe(LinkList links, LayerSystem<Real>& system,
                             const LayeredGaussians<Real>& sites, double least_site,
                             LayeredGaussians<Real>& cavities) {
  const Index count = std::ssize(links), width = links[0].width;
  sited_.clear();
  for (Id i = 0; i < count; ++i) {
    pilots_.copy(links[i].device, gathered_[i]);
    if (sites.value(links[i]) > least_site) sited_.push_back(i);
  }
  if (std::ssize(sited_) > regained_.width()) {
    std::ranges::nth_element(sited_, sited_.begin() + regained_.width(), std::greater(),
                             [&](Id i) { return sites.value(links[i]); });
    sited_.resize(regained_.width());
  }
  system.observe(gathered_.top(count), whitened_.top(count), precision_.data(),
                 outputs_.top(count).left(width));
  std::ranges::fill(added_, 0);
  if (!sited_.empty()) remove_sites(links, sites);
  for (Index i = 0; i < count; ++i) {
    cavities.value(links[i]) = precision_[i] + added_[i];
    cavities.vector(links[i]) = outputs_.reals(i, 0, width);
  }
}

template <class Real>
void Siblings<Real>::remove_sites(LinkList links, const LayeredGaussians<Real>& sites) {
  const Index count = std::ssize(links), size = std::ssize(sited_), width = links[0].width;
  for (Index j = 0; j < size; ++j) {
    const Link& link = links[sited_[j]];
    const Real amplitude = amplitude_[j] = Real(std::sqrt(sites.value(link)));
    rows_.reals(j, 0, width) =
        amplitude * outputs_.reals(sited_[j], 0, width) + sites.vector(link) / amplitude;
  }
  const Rows<Real> scaled = gathered_.top(size), overlaps = overlaps_.top(count).left(size),
                   regained = regained_.top(count).left(size),
                   square = square_.top(size).left(size), inverse = inverse_.top(size).left(size),
                   solved = solved_.top(size).left(width);
  algebra_.mix({.a = whitened_.pick(sited_), .a_weight = amplitude_.data(), .out = scaled});
  algebra_.dots({.a = whitened_.top(count), .b = scaled, .c = overlaps});

  // X = S^1/2 (I - S^1/2 G S^1/2)^-1 S^1/2. Vectors are rows here, so this is its conjugate.
  square_.flat(size).setZero();
  for (Index i = 0; i < size; ++i) {
    for (Index j = i; j < size; ++j) {
      square_[i][j] = -amplitude_[i] * std::conj(overlaps_[sited_[i]][j]);
    }
    square_[i][i] += 1;
  }
  algebra_.factorize({.gram = square,
                      .shift = std::numeric_limits<Real>::epsilon(),
                      .root = square,
                      .inverse = inverse});
  algebra_.multiply({.a = overlaps, .form = Form::conjugate, .b = inverse, .c = regained});
  algebra_.mix({.a = regained, .energy = added_.data()});
  algebra_.multiply(
      {.a = inverse, .form = Form::transpose, .b = rows_.top(size).left(width), .c = solved});
  algebra_.multiply({.a = regained,
                     .form = Form::conjugate,
                     .b = solved,
                     .c = outputs_.top(count).left(width),
                     .add = true});
}

template <class Real>
double Siblings<Real>::join_paths(LinkList links, Index first, const ChannelPrior& prior,
                                  LayeredGaussians<Real>& cavities) {
  const Index paths = std::ssize(links), width = links[0].width;
  const auto gain = [&](Index p) { return prior.gain[links[p].device] * links[p].share; };
  for (Index p = 0; p < paths; ++p) amplitude_[p] = Real(std::sqrt(gain(p)));
  const Rows<Real> square = square_.top(paths).left(paths),
                   inverse = inverse_.top(paths).left(paths), rows = rows_.top(paths).left(width),
                   solved = solved_.top(paths).left(width);

  // In units of their amplitudes, the paths have the posterior covariance (I + square)^-1.
  const Rows<Real> own = whitened_.slice(first, paths),
                   regained = regained_.slice(first, paths).left(std::ssize(sited_));
  algebra_.dots({.a = own, .b = own, .c = square});
  algebra_.dots({.a = regained, .b = regained, .c = overlaps_.top(paths).left(paths)});
  for (Index p = 0; p < paths; ++p) {
    for (Index q = p; q < paths; ++q) {
      square_[p][q] = amplitude_[p] * amplitude_[q] * (square_[p][q] + overlaps_[p][q]);
    }
  }
  algebra_.factorize({.gram = square, .shift = 1, .root = square, .inverse = inverse});
  algebra_.mix(
      {.a = outputs_.slice(first, paths).left(width), .a_weight = amplitude_.data(), .out = rows});
  algebra_.multiply({.a = inverse, .form = Form::adjoint, .b = rows, .c = solved});
  algebra_.multiply({.a = inverse, .b = solved, .c = rows});
  algebra_.mix({.a = inverse, .energy = added_.data()});

  const Index modes = layers_.modes(width);
  double surplus = 0;
  for (Index p = 0; p < paths; ++p) {
    const double variance = added_[p], snr = 1 / variance - 1;
    if (snr > tuning::signature::least_joined_snr) {
      cavities.value(links[p]) = snr / gain(p);
      cavities.vector(links[p]) = rows_.reals(p, 0, width) / Real(variance * amplitude_[p]);
    }
    surplus += solved_.reals(p, 0, width).square().sum() -
               2 * double(modes) * std::log(square_[p][p].real()) -
               gaussian_llr(gain(p), cavities.value(links[p]),
                            cavities.vector(links[p]).square().sum(), modes);
  }
  return surplus;
}

template class Siblings<float>;
template class Siblings<double>;

}  // namespace grantfree::receiver
