#pragma once

#include "receiver/gaussian/siblings.hpp"
#include "receiver/slot.hpp"

namespace grantfree::receiver {

/// The linear model when each device has a Gaussian prior, its site, in each layer. That model
/// without a device's own site is the device's cavity.
template <class Real>
class Sites {
 public:
  Sites(const Context& context, Index devices, const Layers& layers);
  Sites(const Sites&) = delete;

  /// Gives every device a site of zero mean, with its covariance's shape and the power `power[n]`.
  /// Up to the power `faint`, it counts as noise instead: see `whiten`.
  void start(const Slot& slot, const Prior& prior, const Eigen::VectorXd& power, double faint = 0);

  /// Finds the cavities of the links of whole senders that are not negligible, and denoises them.
  void visit(const ChannelPrior& prior, DeviceList devices, LayeredGaussians<Real>& cavities,
             LayerDenoiser<Real>& denoiser);

  /// Writes K^-1 f for each pilot f of a tile.
  void filters(DeviceList tile, Index layer, const Panel<Real>& out);

  /// By their variances and means.
  const LayeredGaussians<Real>& values() const { return sites_; }
  /// Changes a site. Call `commit` before moving on to another layer, or observing.
  /// See `with_width` for Width.
  template <int Width, class Change>
  void move(const Link& link, double variance, const Change& mean_change) {
    Worker& own = worker(link.layer);
    auto change = own.tile.template reals<Width>(own.moved, 0, link.width);
    change = mean_change;
    sites_.template vector<Width>(link) += change;
    own.added[own.moved] = variance - std::exchange(sites_.value(link), variance);
    pilots_.copy(link.device, own.work.pilots[own.moved]);
    if (++own.moved == tile_size) commit(link.layer);
  }
  void commit(Index layer);

  /// Notes variance of a device that does not fit into its site. From the next `absorb_excess`, it
  /// counts as white noise, as in AMP.
  void add_excess(const Link& link, double variance) {
    white_[link.layer].next_excess += own_excess_(link.row, link.cell) =
        variance / pilots_.length();
  }
  void absorb_excess();

  /// Lets a link without a site count as white noise of this power, from the next `commit`. Many
  /// faint devices with unrelated pilots are nearly that, and it costs no products.
  void whiten(const Link& link, double power) {
    white_[link.layer].dormant +=
        (power - std::exchange(own_white_(link.row, link.cell), power)) / pilots_.length();
  }

  /// The noise variance in use, without the excess.
  double noise() const { return noise_; }
  /// Since the start: see Outcome::work.
  double work() const;
  /// With their factors up to date.
  std::span<LayerSystem<Real>> systems();

  Roster roster;
  /// Whether a cavity leaves out a whole sender. `start` sets it.
  bool joint = true;
  /// Per column: whether a visit to its sender keeps its last cavity. `start` clears it.
  std::vector<char> resting;

 private:
  /// A thread's scratch.
  struct Worker {
    Worker(Index length, Index width) : work(length, width), tile(tile_size, width) {}

    typename LayerSystem<Real>::Workspace work;
    Panel<Real> tile;
    std::unique_ptr<Siblings<Real>> siblings;
    std::vector<Link> due;  ///< The links of a layer that need products.
    PerTile<Real> added{};
    Index moved = 0;
  };
  /// The parts of a layer's white noise.
  struct alignas(kernels::block_bytes) White {
    double total() const { return thermal + excess + std::max(dormant, 0.0); }
    double thermal = 0, excess = 0, next_excess = 0, dormant = 0;
  };

  Worker& worker(Index layer) { return workers_[roster.thread_of(layer)]; }
  void gather(LinkList tile);
  /// Writes the cavities of a tile, each without its own site alone.
  void observe(LinkList tile, LayeredGaussians<Real>& cavities);
  /// Writes the cavities of the links of whole senders, unless they are resting.
  void observe_senders(const ChannelPrior& prior, LinkList links, LayeredGaussians<Real>& cavities,
                       LayerDenoiser<Real>& denoiser);
  /// Whether one sender's sites disturb each other's cavities enough to matter, in this noise.
  bool coupled(LinkList own, double noise, const LayeredGaussians<Real>& cavities) const;

  const Pilots& pilots_;
  const Layers& layers_;
  const double slack_;
  kernels::Team alone_{1};  ///< For the products, if the threads have their own layers.
  Algebra<Real> algebra_;
  Algebra<double> exact_;
  std::vector<Worker> workers_;
  std::vector<LayerSystem<Real>> systems_;
  double noise_ = 1;
  LayeredGaussians<Real> sites_;
  std::vector<White> white_;
  Matrix<double> own_excess_, own_white_;

  std::vector<Id> present_;
  Panel<double> adjoint_basis_, rotated_;
};

}  // namespace grantfree::receiver
