#include "receiver/algorithms/network_amp.hpp"

#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "receiver/algorithms/damping.hpp"
#include "receiver/algorithms/screen.hpp"
#include "receiver/channels/layer_denoiser.hpp"

namespace grantfree::receiver {
namespace {

using namespace tuning::amp;

template <class Real>
class NetworkAmp final : public Inference {
 public:
  NetworkAmp(const Context& context, const Prior& prior, const Layers& layers)
      : context_(context),
        layers_(layers),
        algebra_(context.algebra<Real>()),
        length_(context.pilots.length()),
        roster_(context, prior.devices(), layers),
        denoiser_(context, prior.channels, layers, roster_),
        screen_(prior, length_, context.options.screening),
        cavities_(prior.devices(), layers),
        beliefs_(prior.devices(), layers),
        devices_(prior.devices()),
        everyone_(prior.devices()) {
    std::iota(everyone_.begin(), everyone_.end(), 0);
    screen_.add_group(prior.channels.groups[0], prior.antennas());
    for (Index l = 0; l < layers.count; ++l) {
      const Index width = layers.width_of(l);
      points_.push_back({{algebra_, width, length_}, {width, length_}, {width, length_}});
    }
    for (Index i = 0; i < roster_.threads(); ++i) tiles_.emplace_back(tile_size, layers.width);
  }

  void run(const Task& task, Posterior& result) override {
    const Prior& prior = task.prior;
    start(prior);
    result.llr.setZero();
    result.outcome = iterate(task, result.llr);
    denoiser_.finish(prior.channels, cavities_, nullptr, result);
    for (Index l = 0; l < layers_.count; ++l) result.point_noise[l] = points_[l].noise;
    result.free_share[0] = result.outcome.freedom() / double(length_ * prior.antennas());
    result.complete(context_, prior);
  }

 private:
  struct Point {
    MatchedFilter<Real> score;  ///< O
    Panel<Real> signal;         ///< F X, and then the new residual.
    Panel<Real> residual;
    double noise = 1;                  ///< S
    double variance = 0, dormant = 0;  ///< T G, from the devices in X and from the others.
  };
  struct Device {
    Real probability = 0;
    Real weight = 0;    ///< The probability if it is in X, and otherwise zero.
    Real presence = 0;  ///< The energy of its mean, which fades no faster than the damped X.
  };
  /// Of the residuals, whitened: the new one's energy, and its product with the last.
  struct Step {
    double energy = 0, overlap = 0, plain_energy = 0;
  };

  void start(const Prior& prior) {
    screen_.reset(prior);
    denoiser_.reset();
    cavities_.scalar.setZero();
    std::ranges::fill(devices_, Device{});
    roster_.visit(prior.channels, everyone_, prior.noise, [&](Index l, LinkList links) {
      Point& point = points_[l];
      point.score.signals().clear();
      point.signal.clear();
      point.residual.clear();
      point.variance = point.dormant = 0;
      for (const Link& link : links) {
        point.dormant += beliefs_.value(link) = screen_.powers()[link.device] * link.share;
        beliefs_.vector(link).setZero();
      }
    });
  }

  Outcome iterate(const Task& task, Eigen::VectorXd& llr) {
    const double tolerance = context_.options.tolerance.value_or(usual_tolerance);
    const double rounding =
        std::pow(rounding_margin * std::numeric_limits<Real>::epsilon() / usual_tolerance, 2);
    const auto dimensions = double(length_ * task.prior.antennas());
    const double scale = task.slot.energy + dimensions;

    Outcome outcome{.algorithm = Algorithm::amp,
                    .noise = task.slot.resolvable(task.prior.noise, rounding)};
    Damping damping(context_.options.damping);
    Step step;
    for (int& done = outcome.iterations;; ++done) {
      const Step last = std::exchange(step, form_residuals(task, outcome.noise, done == 0));
      if (!(step.plain_energy <= blow_up * scale)) {
        outcome.status = Status::diverged;
        return outcome;
      }
      const double norms = std::sqrt(step.energy * last.energy);
      const double keep =
          done == 0 ? 0 : damping.next(done < 2 || norms == 0 ? 1 : step.overlap / norms);
      const double noise_change = update_noise(task.prior, keep, outcome);
      const double size = std::sqrt(step.energy / dimensions);
      const bool settled =
          done > 0 && size < tolerance && noise_change < tuning::network::settled_noise;
      if (settled && screen_.fresh(size, tolerance)) return outcome;
      // It is never watchful: while strong devices emerge, the residual is far from its final size.
      if (const auto limit =
              done > 0 ? task.budget.limit_after(done, outcome.work) : std::nullopt) {
        outcome.status = step.plain_energy > useless_residual * scale ? Status::diverged : *limit;
        return outcome;
      }
      const double visibility = outcome.precision_trace / double(length_);
      screen_.advance(size, visibility, settled, patience);
      outcome.work += sweep(task.prior, screen_.select(0, visibility), keep, llr);
    }
  }

  double undamped_noise(const Prior& prior, double noise, Index l) const {
    return noise + prior.background[l] + (points_[l].variance + points_[l].dormant) / length_;
  }

  Step form_residuals(const Task& task, double noise, bool first) {
    Step step;
    for (Index l = 0; l < layers_.count; ++l) {
      Point& point = points_[l];
      if (first) point.noise = undamped_noise(task.prior, noise, l);
      // Dormant devices have no Onsager term: like the noise, they take a part of O out.
      const auto white = Real(noise + task.prior.background[l] + point.dormant / length_);
      algebra_.add(point.signal, white, point.score.signals(), point.signal);
      point.signal.matrix() = task.slot.received.matrix()
                                  .middleRows(layers_.first(l), layers_.width_of(l))
                                  .template cast<std::complex<Real>>() -
                              point.signal.matrix();
      const double energy = algebra_.inner(point.signal, point.signal);
      step.plain_energy += energy;
      step.energy += energy / point.noise;
      step.overlap += algebra_.inner(point.signal, point.residual) / point.noise;
      std::swap(point.signal, point.residual);
    }
    return step;
  }

  /// Moves each S and measures the outcome. Returns the largest of their relative steps.
  double update_noise(const Prior& prior, double keep, Outcome& outcome) {
    double change = 0;
    outcome.score_energy = outcome.precision_trace = 0;
    for (Index l = 0; l < layers_.count; ++l) {
      Point& point = points_[l];
      const double fresh = undamped_noise(prior, outcome.noise, l);
      change = std::max(change, std::abs(fresh / point.noise - 1));
      point.noise = (1 - keep) * fresh + keep * point.noise;
      outcome.score_energy += algebra_.inner(point.score.signals(), point.score.signals());
      outcome.precision_trace += double(length_ * layers_.width_of(l)) / point.noise;
    }
    return change;
  }

  /// Returns its work.
  double sweep(const Prior& prior, DeviceList devices, Real keep, Eigen::VectorXd& llr) {
    roster_.visit(prior.channels, devices, prior.noise, [&](Index l, LinkList links) {
      Point& point = points_[l];
      algebra_.add(point.score.signals(), (1 - keep) / point.noise, point.residual,
                   point.score.signals());
      point.score.prepare();
      for_each_tile(links, [&](LinkList tile) { observe(prior, tile, keep); });
    });
    denoiser_.collect(prior, cavities_, devices, llr);

    const Screen::GroupScreen group = screen_.group(0);
    Index links = 0;
    for (const Id n : devices) {
      Device& device = devices_[n];
      const Moments<double>& moments = denoiser_.moments(n);
      const double p = device.probability = denoiser_.belief(n).probability();
      device.presence =
          std::max<Real>(moments.mean_energy(p), Real(screen_.awake(n)) * keep * device.presence);
      screen_.report(group, n, device.presence, moments.power(p), moments.power(p));
      device.weight = moments.mean_energy(p) >= group.least_energy ? p : 0;
      links += std::ssize(layers_.network->links(n));
    }

    roster_.revisit(prior.channels, [&](Index l, LinkList heard) {
      points_[l].signal.clear();
      points_[l].variance = 0;
      for_each_tile(heard, [&](LinkList tile) { accumulate(tile); });
    });
    return tuning::work::amp_sweep(double(links * layers_.width * length_), double(links),
                                   double(length_), double(prior.antennas()), 1);
  }

  /// Damps the tile's X, correlates its pilots with O, and denoises.
  void observe(const Prior& prior, LinkList tile, Real keep) {
    const Index l = tile[0].layer, width = tile[0].width;
    const Panel<Real>& outputs = tiles_[roster_.thread_of(l)];
    PerTile<Id> senders;
    std::ranges::transform(tile, senders.begin(), &Link::device);
    context_.pilots.correlate(DeviceList(senders).first(tile.size()), points_[l].score,
                              outputs.top(std::ssize(tile)).left(width));
    const Real precision = 1 / points_[l].noise;
    with_width(width, [&]<int Width> {
      for (Index i = 0; const Link& link : tile) {
        auto centre = beliefs_.template vector<Width>(link);
        centre = (1 - keep) * devices_[link.device].weight *
                     denoiser_.active().template vector<Width>(link) +
                 Real(screen_.awake(link.device)) * keep * centre;
        cavities_.value(link) = precision;
        cavities_.template vector<Width>(link) =
            precision * centre + outputs.template reals<Width>(i++, 0, width);
      }
    });
    denoiser_.denoise_layer(prior.channels, cavities_, tile);
  }

  /// Adds the tile to F X and to G.
  void accumulate(LinkList tile) {
    const Index l = tile[0].layer, width = tile[0].width;
    const Panel<Real>& signals = tiles_[roster_.thread_of(l)];
    Point& point = points_[l];
    PerTile<Id> senders;
    Index kept = 0;
    with_width(width, [&]<int Width> {
      for (const Link& link : tile) {
        const Device& device = devices_[link.device];
        const auto mean = denoiser_.active().template vector<Width>(link);
        const Moments<double> moments{.energy = mean.square().sum() / double(width),
                                      .variance = denoiser_.active().value(link)};
        const double dormant = device.weight > 0 ? 0 : moments.power(device.probability);
        point.dormant =
            std::max(0.0, point.dormant - std::exchange(beliefs_.value(link), dormant)) + dormant;
        if (device.weight == 0) continue;
        point.variance += moments.spread(device.weight);
        signals.template reals<Width>(kept, 0, width) = device.weight * mean;
        senders[kept++] = link.device;
      }
    });
    if (kept == 0) return;
    context_.pilots.accumulate<Real>(algebra_, DeviceList(senders).first(kept),
                                     signals.top(kept).left(width), point.signal);
  }

  const Context& context_;
  const Layers& layers_;
  Algebra<Real> algebra_;
  Index length_;
  Roster roster_;
  LayerDenoiser<Real> denoiser_;
  Screen screen_;
  LayeredGaussians<Real> cavities_;
  LayeredGaussians<Real> beliefs_;  ///< Each link's power while it is dormant, and its damped X.
  std::vector<Point> points_;
  std::vector<Device> devices_;
  std::vector<Id> everyone_;
  std::vector<Panel<Real>> tiles_;  ///< For each thread.
};

}  // namespace

std::unique_ptr<Inference> make_network_amp(const Context& context, const Prior& prior,
                                            const Layers& layers) {
  if (context.pilots.single()) return std::make_unique<NetworkAmp<float>>(context, prior, layers);
  return std::make_unique<NetworkAmp<double>>(context, prior, layers);
}

}  // namespace grantfree::receiver
