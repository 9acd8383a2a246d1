#include "receiver/ep.hpp"

#include <array>
#include <cmath>
#include <limits>
#include <numeric>

#include "receiver/site_system.hpp"

namespace grantfree::receiver {
namespace {

template <class Real>
class LayeredEp final : public Ep {
  using Scalar = std::complex<Real>;
  using Scalars = std::array<Real, tile_size>;
  static constexpr double epsilon = std::numeric_limits<Real>::epsilon();

 public:
  LayeredEp(const Context& context, const Layers& layers)
      : Ep(context),
        prior_(context.prior),
        layers_(layers),
        algebra_(context.variant, context.team),
        exact_(context.variant, context.team),
        work_(context.pilots.length(), layers.width),
        screen_(context),
        site_variance_(prior_.devices(), layers.count),
        precision_(prior_.devices(), layers.count),
        site_mean_(prior_.devices(), prior_.antennas),
        cavity_(prior_.devices(), prior_.antennas),
        tile_(tile_size, layers.width),
        rotated_(layers.basis.rows(), context.pilots.length()),
        adjoint_basis_(layers.basis.rows(), layers.basis.rows()),
        transposed_basis_(layers.basis.rows(), layers.basis.rows()),
        probability_(prior_.devices()),
        whitened_energy_(prior_.devices()),
        whitened_variance_(prior_.devices()) {
    for (Index l = 0; l < layers.count; ++l) systems_.emplace_back(algebra_, work_);
    for (const Population& group : prior_.groups) {
      ranges_.emplace_back(group.first, group.count, prior_.rank(group), context);
    }
    adjoint_basis_.matrix() = layers.basis.adjoint();
    transposed_basis_.matrix() = layers.basis.transpose().cast<Scalar>();
    for (auto* list : {&selected_, &block_, &members_}) list->reserve(prior_.devices());
  }

  ConstMatrixRef channels() const override { return cavity_.matrix(); }

  Outcome run(const Slot& slot, int max_iterations) override {
    const double tolerance = context_.options.tolerance.value_or(KNOB("ETOL", 0.03));
    const double keep = context_.options.damping.value_or(damping);
    screen_.reset();
    Outcome outcome = start(slot, [&](Id n) { return screen_.power(n); });
    llr_.setZero();
    precision_.setZero();
    cavity_.clear();

    bool settled = false, stalled = false;
    for (int& done = outcome.iterations;;) {
      select(done, settled || stalled || done + 1 == max_iterations);
      const double size = sweep(slot, keep);
      for (Index l = 0; l < layers_.count; ++l) {
        systems_[l].set_noise(outcome.noise + std::exchange(excess_[l], 0) / work_.pilots.width());
      }
      ++done;
      if (KNOB("TRACE", 0)) printf("ep %d size %.3f visited %zu\n", done, size, selected_.size());
      if (!std::isfinite(size)) return {Status::diverged, done};
      screen_.advance(size);
      stalled = screen_.stalled(size, ranges_[0].visibility, KNOB("EPAT", 1));
      settled = size < tolerance;
      if (settled && !screen_.stale(tolerance)) break;
      if (done == max_iterations || slot.late()) {
        outcome.status = done == max_iterations ? Status::iteration_limit : Status::time_limit;
        break;
      }
    }
    return finish(outcome);
  }

  Outcome evaluate(const Slot& slot, const Eigen::VectorXd& power) override {
    const Outcome outcome = start(slot, [&](Id n) { return power[n]; });
    observe(selected_);
    return finish(outcome);
  }

  double log_likelihood(const Slot& slot, const Eigen::VectorXd& power) override {
    start(slot, [&](Id n) { return power[n]; });
    double total = 0;
    for (auto& system : systems_) total += system.log_likelihood();
    return total;
  }

  void mode_snr(Index n, double* snr) const override {
    for (Index l = 0; l < layers_.count; ++l) snr[l] = gain(n, l) * precision_(n, l);
  }

  void set_channel(Index n, const Complex* row, double scale) override {
    for (Index m = 0; m < prior_.antennas; ++m) cavity_[n][m] = Scalar(scale * row[m]);
  }

 private:
  double gain(Index n, Index l) const { return prior_.gain[n] * layers_.share(prior_.group_of[n], l); }

  /// A device's part of a devices x antennas panel, as real numbers.
  auto part(const Panel<Real>& panel, Index n, Index l) const {
    return Eigen::Map<Eigen::Array<Real, Eigen::Dynamic, 1>>(
        reinterpret_cast<Real*>(panel[n] + l * layers_.width), 2 * layers_.width);
  }

  /// Calls action(tile) on those of `devices` that pass `wanted` and are not negligible in the layer.
  template <class Wanted, class Action>
  void for_members(std::span<const Id> devices, Index l, Wanted wanted, Action action) {
    members_.clear();
    for (const Id n : devices) {
      const bool present = layers_.share(prior_.group_of[n], l) > 0.1 || gain(n, l) > KNOB("MEM", 0.01) * prior_.noise;
      if (present && wanted(n)) members_.push_back(n);
    }
    for_each_tile(members_, action);
  }

  /// Selects all devices and gives them sites of zero mean.
  template <class Power>
  Outcome start(const Slot& slot, Power power) {
    const Index antennas = prior_.antennas, length = work_.pilots.width();
    const double noise = slot.resolvable(prior_.noise, 16 * epsilon);
    const bool rotate = layers_.basis.size() > 0;
    if (rotate) exact_.multiply({antennas, length, antennas, adjoint_basis_, Form::plain, slot.received, rotated_});
    site_mean_.clear();
    site_variance_.setZero();
    selected_.resize(prior_.devices());
    std::iota(selected_.begin(), selected_.end(), 0);
    for (Index l = 0; l < layers_.count; ++l) {
      systems_[l].reset(rotate ? rotated_ : slot.received, l * layers_.width, noise);
      const auto matters = [&](Id n) { return power(n) > 1e-8 * std::min(noise, prior_.gain[n]); };
      for_members(selected_, l, matters, [&](std::span<const Id> devices) {
        Scalars variance;
        for (Index i = 0; const Id n : devices) {
          variance[i++] = site_variance_(n, l) = power(n) * layers_.share(prior_.group_of[n], l);
        }
        context_.pilots.gather(devices, work_.pilots);
        systems_[l].add(std::ssize(devices), variance.data());
      });
    }
    return {.noise = noise};
  }

  void select(int iteration, bool everyone) {
    for (auto& range : ranges_) range.visibility = 0;
    for (Index l = 0; l < layers_.count; ++l) {
      const double precision = systems_[l].precision_trace() / work_.pilots.width();
      for (Index g = 0; g < std::ssize(ranges_); ++g) ranges_[g].visibility += precision * layers_.share(g, l);
    }
    selected_.clear();
    for (auto& range : ranges_) {
      screen_.select(range, KNOB("EG", 3) * iteration, everyone);
      selected_.insert(selected_.end(), range.selected.begin(), range.selected.end());
    }
    if (std::ssize(selected_) == prior_.devices()) screen_.restart_drift();
  }

  /// Updates the sites in interleaved blocks, each of which sees the changes of those before. This
  /// is nearly as stable as one device at a time, and runs on matrix products. Returns the size of
  /// the change relative to the noise.
  double sweep(const Slot& slot, double keep) {
    const Index count = std::ssize(selected_), length = work_.pilots.width();
    const Index blocks = (prior_.antennas < 8 ? 2 : 1) * std::clamp<Index>(3 * count / length, 4, KNOB("BMAX", 8));
    double change = 0;
    for (Index b = 0; b < blocks && (b == 0 || !slot.late()); ++b) {
      block_.clear();
      for (Index i = b; i < count; i += blocks) block_.push_back(selected_[i]);
      observe(block_);
      for (const Id n : block_) {
        const double p = probability_[n] = 1 / (1 + std::exp(-llr_[n] - prior_.log_odds[n]));
        screen_.report(ranges_[prior_.group_of[n]], n, p * p * whitened_energy_[n], p * (whitened_energy_[n] + whitened_variance_[n]), KNOB("ER", 1) * p * (whitened_energy_[n] + whitened_variance_[n]));
      }
      for (Index l = 0; l < layers_.count; ++l) change += match_moments(l, keep);
    }
    return std::sqrt(change / (length * prior_.antennas));
  }

  /// Finds the devices' cavities, as a precision and z = precision * mean, and their ratios.
  void observe(std::span<const Id> devices) {
    for (const Id n : devices) {
      llr_[n] = whitened_energy_[n] = whitened_variance_[n] = 0;
      if (layers_.count == 1) continue;
      precision_.row(n).setZero();
      cavity_.matrix().row(n).setZero();
    }
    for (Index l = 0; l < layers_.count; ++l) {
      for_members(devices, l, [](Id) { return true; }, [&](std::span<const Id> tile) { observe(tile, l); });
    }
  }

  void observe(std::span<const Id> devices, Index l) {
    const Index count = std::ssize(devices);
    Scalars gains{}, precision{}, energy{}, variance, llr;
    context_.pilots.gather(devices, work_.pilots);
    systems_[l].observe(count, precision.data(), tile_);
    for (Index i = 0; const Id n : devices) {
      const Real without_site = 1 / std::max<Real>(1 - site_variance_(n, l) * precision[i], epsilon);
      precision_(n, l) = precision[i] *= without_site;
      part(cavity_, n, l) = precision[i] * part(site_mean_, n, l) + without_site * part(tile_, i, 0);
      energy[i] = part(cavity_, n, l).square().sum();
      gains[i++] = gain(n, l);
    }
    algebra_.evidence({count, Real(layers_.width), gains.data(), precision.data(), energy.data(),
                       variance.data(), llr.data()});
    for (Index i = 0; i < count; ++i) {
      const Real wiener = precision[i] * variance[i];
      llr_[devices[i]] += llr[i];
      whitened_variance_[devices[i]] += layers_.width * wiener;
      whitened_energy_[devices[i]] += wiener * variance[i] * energy[i];
    }
  }

  /// Moves the block's sites so that their posteriors approach the denoiser's moments. Damping the
  /// moments, not the sites, is what keeps few antennas near the threshold stable. Returns the
  /// whitened squared distance that there was.
  double match_moments(Index l, double usual_keep) {
    const double width = layers_.width;
    double change = 0;
    Scalars added;
    Index count = 0;
    const auto flush = [&] {
      if (count > 0) systems_[l].add(std::exchange(count, 0), added.data(), tile_);
    };
    for (const Id n : block_) {
      const double m = precision_(n, l), p = probability_[n], site = site_variance_(n, l);
      if (m == 0) continue;
      const auto z = part(cavity_, n, l);
      auto mean = part(site_mean_, n, l);

      // A posterior variance v is carried with u = 1 - v m, which would cancel for strong devices.
      const double active_u = 1 / (1 + gain(n, l) * m), active_v = gain(n, l) * active_u;
      const double old_u = 1 / (1 + site * m), old_v = site * old_u;
      // The cap keeps the site's variance at or below the gain.
      const double uncapped = p * (1 + (1 - p) * active_v * z.square().sum() / width);
      const double ratio = std::min(1.0, uncapped);
      excess_[l] += (uncapped - ratio) * active_v;
      const double v = ratio * active_v, u = 1 - ratio + ratio * active_u;
      const double distance = m * (Real(p * active_v - old_v) * z - Real(old_u) * mean).square().sum() +
                              width * std::pow(old_u - u, 2) * KNOB("VW", 1);
      change += distance;
      if (distance < KNOB("SKIP", 1e-6) * ranges_[prior_.group_of[n]].share / layers_.count && context_.options.screening) continue;

      const double keep = screen_.awake(n) ? usual_keep : 0;
      const double damped_u = (1 - keep) * u + keep * old_u;
      site_variance_(n, l) = ((1 - keep) * v + keep * old_v) / damped_u;
      added[count] = site_variance_(n, l) - site;
      part(tile_, count, 0) = Real((1 - keep) * (p - ratio) * active_v / damped_u) * z +
                              Real(keep * old_u / damped_u - 1) * mean;
      mean += part(tile_, count, 0);
      context_.pilots.copy(n, work_.pilots[count]);
      if (++count == tile_size) flush();
    }
    flush();
    return change;
  }

  /// Turns the cavities into E[h | active] at the antennas.
  Outcome finish(Outcome outcome) {
    const Index antennas = prior_.antennas;
    const bool rotate = layers_.basis.size() > 0;
    const Panel<Real>& means = rotate ? site_mean_ : cavity_;
    for (Index n = 0; n < prior_.devices(); ++n) {
      for (Index l = 0; l < layers_.count; ++l) {
        part(means, n, l) = Real(gain(n, l) / (1 + gain(n, l) * precision_(n, l))) * part(cavity_, n, l);
      }
    }
    if (rotate) algebra_.multiply_in_parallel({prior_.devices(), antennas, antennas, means, Form::plain, transposed_basis_, cavity_});
    outcome.precision_trace = 0;
    for (auto& system : systems_) {
      outcome.precision_trace += system.precision_trace();
      outcome.score_energy += system.score().flat().square().sum();
    }
    return outcome;
  }

  const Prior& prior_;
  const Layers& layers_;
  Algebra<Real> algebra_;
  Algebra<double> exact_;
  typename SiteSystem<Real>::Workspace work_;
  std::vector<SiteSystem<Real>> systems_;
  Screen screen_;
  std::vector<Screen::Range> ranges_;
  std::vector<Id> selected_, block_, members_;
  Matrix<Real> site_variance_, precision_;  ///< devices x layers
  Panel<Real> site_mean_, cavity_, tile_;
  Panel<double> rotated_, adjoint_basis_;
  Panel<Real> transposed_basis_;
  /// Per layer, the posterior variance that the cap on the sites cut off in this sweep. It counts as
  /// noise, as in AMP; dropping it makes EP overconfident, and unstable with few antennas.
  std::vector<double> excess_ = std::vector<double>(layers_.count);
  Eigen::VectorXd probability_, whitened_energy_, whitened_variance_;
};

}  // namespace

std::unique_ptr<Ep> make_ep(const Context& context, const Layers& layers, bool single) {
  if (single) return std::make_unique<LayeredEp<float>>(context, layers);
  return std::make_unique<LayeredEp<double>>(context, layers);
}

}  // namespace grantfree::receiver
