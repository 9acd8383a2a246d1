#include "receiver/ep.hpp"

#include <cmath>
#include <limits>
#include <numeric>

#include "receiver/screen.hpp"
#include "receiver/sites.hpp"

namespace grantfree::receiver {
namespace {

template <class Real>
class LayeredEp final : public Ep {
 public:
  LayeredEp(const Context& context, const Layers& layers)
      : Ep(context),
        prior_(context.prior),
        layers_(layers),
        length_(context.pilots.length()),
        sites_(context, layers),
        screen_(context),
        channels_(prior_.devices(), prior_.antennas),
        power_(prior_.devices()),
        probability_(prior_.devices()),
        keep_(prior_.devices()) {
    for (const Population& group : prior_.groups) {
      ranges_.emplace_back(group.first, group.count, prior_.rank(group), context);
    }
    selected_.reserve(prior_.devices());
    block_.reserve(prior_.devices());
  }

  ConstMatrixRef channels() const override { return channels_.matrix(); }
  void mode_snr(Index n, double* snr) override { sites_.mode_snr(n, snr); }

  void set_channel(Index n, const Complex* row, double scale) override {
    for (Index m = 0; m < prior_.antennas; ++m) {
      channels_[n][m] = std::complex<Real>(scale * row[m]);
    }
  }

  Outcome run(const Slot& slot, int max_iterations) override {
    const double tolerance = context_.options.tolerance.value_or(0.03);
    screen_.reset();
    for (Id n = 0; n < prior_.devices(); ++n) power_[n] = screen_.power(n);
    Outcome outcome = start(slot, power_);
    llr_.setZero();
    sites_.forget_cavities();

    double size = 1;
    for (int& done = outcome.iterations;;) {
      select(size, size < tolerance || done + 1 == max_iterations);
      size = sweep(slot);
      ++done;
      if (!std::isfinite(size)) return {Status::diverged, done};
      if (size < tolerance && screen_.fresh(size, tolerance)) break;
      if (done == max_iterations || slot.late()) {
        outcome.status = done == max_iterations ? Status::iteration_limit : Status::time_limit;
        break;
      }
    }
    return finish(outcome);
  }

  Outcome evaluate(const Slot& slot, const Eigen::VectorXd& power) override {
    const Outcome outcome = start(slot, power);
    selected_.resize(prior_.devices());
    std::iota(selected_.begin(), selected_.end(), 0);
    sites_.forget_cavities();
    sites_.observe(selected_, llr_);
    return finish(outcome);
  }

  double log_likelihood(const Slot& slot, const Eigen::VectorXd& power) override {
    start(slot, power);
    double total = 0;
    for (auto& system : sites_.systems()) total += system.log_likelihood();
    return total;
  }

 private:
  Outcome start(const Slot& slot, const Eigen::VectorXd& power) {
    const double noise = slot.resolvable(prior_.noise, 16 * std::numeric_limits<Real>::epsilon());
    sites_.start(slot, noise, power);
    return {.noise = noise};
  }

  void select(double step, bool settled) {
    for (auto& range : ranges_) range.visibility = 0;
    for (Index l = 0; auto& system : sites_.systems()) {
      const double precision = system.precision_trace() / length_;
      for (Index g = 0; auto& range : ranges_) {
        range.visibility += precision * layers_.share(g++, l);
      }
      ++l;
    }
    double total = 0;
    for (const auto& range : ranges_) total += range.visibility;
    screen_.advance(step, total, settled, 1);
    selected_.clear();
    for (auto& range : ranges_) {
      screen_.select(range);
      selected_.insert(selected_.end(), range.selected.begin(), range.selected.end());
    }
  }

  /// Updates the sites in interleaved blocks, each of which sees the changes of those before. This
  /// is nearly as stable as one device at a time, and runs on matrix products. Returns the size of
  /// the change relative to the noise.
  double sweep(const Slot& slot) {
    const ReceiverOptions& options = context_.options;
    const Index count = std::ssize(selected_);
    const Index blocks =
        (prior_.antennas < many_antennas ? 2 : 1) * std::clamp<Index>(3 * count / length_, 4, 8);
    const double dimensions = length_ * prior_.dimensions();
    const double least_distance = options.screening ? 1e-6 * dimensions / prior_.devices() : 0;
    double distance = 0;
    for (Index b = 0; b < blocks && (b == 0 || !slot.late()); ++b) {
      block_.clear();
      for (Index i = b; i < count; i += blocks) block_.push_back(selected_[i]);
      sites_.observe(block_, llr_);
      for (const Id n : block_) {
        const double p = probability_[n] = 1 / (1 + std::exp(-llr_[n] - prior_.log_odds[n]));
        const auto [energy, variance] = sites_.whitened(n);
        const double power = p * (energy + variance);
        const bool awake =
            screen_.report(ranges_[prior_.group_of[n]], n, p * p * energy, power, power);
        keep_[n] = awake ? options.damping.value_or(damping) : 0;
      }
      distance += sites_.match_moments(block_, probability_, keep_, least_distance);
    }
    sites_.absorb_excess();
    return std::sqrt(distance / dimensions);
  }

  Outcome finish(Outcome outcome) {
    sites_.write_channels(channels_);
    outcome.precision_trace = 0;
    for (auto& system : sites_.systems()) {
      outcome.precision_trace += system.precision_trace();
      outcome.score_energy += system.score().flat().square().sum();
    }
    return outcome;
  }

  const Prior& prior_;
  const Layers& layers_;
  Index length_;
  Sites<Real> sites_;
  Screen screen_;
  std::vector<Screen::Range> ranges_;
  std::vector<Id> selected_, block_;
  Panel<Real> channels_;
  Eigen::VectorXd power_, probability_, keep_;
};

}  // namespace

std::unique_ptr<Ep> make_ep(const Context& context, const Layers& layers, bool single) {
  if (single) return std::make_unique<LayeredEp<float>>(context, layers);
  return std::make_unique<LayeredEp<double>>(context, layers);
}

}  // namespace grantfree::receiver
