#pragma once

#include "receiver/channels/layer_denoiser.hpp"
#include "receiver/gaussian/layer_system.hpp"

namespace grantfree::receiver {

/// The cavity of a whole sender in one layer: the linear model without the sites of any of its
/// columns. Where its columns are alike, each would otherwise see its own signal explained by the
/// others.
///
/// With G = F^H K^-1 F for its columns, the sites CN(m, S) and X = (S^-1 - G)^-1, the cavity has
/// the precision G + G X G and the matched filter o + G X (o + S^-1 m), where o = F^H K^-1 E.
template <class Real>
class Siblings {
 public:
  Siblings(const Algebra<Real>& algebra, const Pilots& pilots, const Layers& layers);

  /// Replaces the cavities of `links`, which are those of one sender in the system's layer. Sites
  /// below `least_site` stay in the model.
  void observe(LinkList links, LayerSystem<Real>& system, const LayeredGaussians<Real>& sites,
               double least_site, LayeredGaussians<Real>& cavities);

  /// Then, for the links of one choice from the place `first`: lets each path's cavity hold the
  /// other paths as active, so that denoising it alone gives its exact posterior. Returns what the
  /// choice's ratio is beyond the sum of the paths' own.
  double join_paths(LinkList links, Index first, const ChannelPrior& prior,
                    LayeredGaussians<Real>& cavities);

 private:
  void remove_sites(LinkList links, const LayeredGaussians<Real>& sites);

  const Algebra<Real>& algebra_;
  const Pilots& pilots_;
  const Layers& layers_;
  std::vector<Id> sited_;  ///< The places of the links whose sites are taken out.
  std::vector<Real> amplitude_, precision_, added_;
  /// A row for each link. The cavity's precision is the Gram matrix of the rows of `whitened_`
  /// plus that of `regained_`.
  Panel<Real> whitened_, regained_, outputs_, overlaps_;
  Panel<Real> gathered_;
  Panel<Real> square_, inverse_, rows_, solved_;  ///< A row for each site or path.
};

}  // namespace grantfree::receiver
