#pragma once

#include "receiver/channels/denoiser.hpp"

namespace grantfree::receiver {

/// AMP's two products with the pilots, for one group. They run in 16 bits where those serve, and
/// a look at dormant devices in 8, unless the options turn screening off, which asks for the plain
/// iteration.
template <class Real>
class Products {
 public:
  /// Unless the noise is `white`, 8 bits would drown its weak directions.
  Products(const Context& context, Index rank, bool white)
      : context_(context),
        algebra_(context.algebra<Real>()),
        filter_(algebra_, rank, context.pilots.length()) {
    if (context.pilots.rounded() && context.options.screening) {
      rounded_.emplace(context.variant, *context.pilots.rounded(), context.pilots.first(), rank,
                       white);
    }
  }

  /// The score O in the group's coordinates. Write it, then call `prepare`.
  const Panel<Real>& score() const { return filter_.signals(); }
  /// Ready after `prepare` only if the pilots have no rounded copy, as those of a grid have not.
  const MatchedFilter<Real>& filter() const { return filter_; }

  void prepare() {
    if constexpr (single) {
      if (rounded_) return rounded_->prepare(score());
    }
    filter_.prepare();
  }

  /// Row i of tile.z becomes f^H O for the pilot f of its i-th device.
  void correlate(const Tile<Real>& tile) const {
    const Index rank = score().height();
    if constexpr (single) {
      if (rounded_) {
        rounded_->glance(tile.dormant.devices(), tile.z.pick(tile.dormant.places()).left(rank));
        return rounded_->apply(tile.centred.devices(),
                               tile.z.pick(tile.centred.places()).left(rank));
      }
    }
    context_.pilots.correlate(tile.devices, filter_,
                              tile.z.top(std::ssize(tile.devices)).left(rank));
  }

  /// Signals that wait to be added to a block. Each product is a pass over that block, so a tile
  /// with few signals shares one with others.
  struct Queue {
    explicit Queue(Index rank)
        : signals(tile_size, rank), steps(1, rank), rounded(tile_size, 2 * rank) {}

    PerTile<Id> devices;
    Index count = 0;
    Panel<Real> signals, steps;
    Panel<kernels::Short> rounded;
  };

  /// Adds what the queue's devices send to `block`, and empties it. `precision` is that of their
  /// best coordinate.
  void accumulate(Queue& queue, double precision, const Panel<Real>& block) const {
    const DeviceList devices = DeviceList(queue.devices).first(std::exchange(queue.count, 0));
    if (devices.empty()) return;
    const Rows<Real> signals = queue.signals.top(std::ssize(devices)).left(block.height());
    if constexpr (single) {
      const auto coarsest = float(tuning::rounding::coarsest / std::sqrt(precision));
      if (rounded_ && context_.pilots.accumulate(context_.variant, devices,
                                                 {.signals = signals,
                                                  .coarsest = coarsest,
                                                  .scratch = queue.rounded,
                                                  .steps = queue.steps.flat().data(),
                                                  .block = block})) {
        return;
      }
    }
    context_.pilots.accumulate(algebra_, devices, signals, block);
  }

 private:
  static constexpr bool single = std::is_same_v<Real, float>;

  const Context& context_;
  Algebra<Real> algebra_;
  MatchedFilter<Real> filter_;
  std::optional<RoundedFilter> rounded_;
};

}  // namespace grantfree::receiver
