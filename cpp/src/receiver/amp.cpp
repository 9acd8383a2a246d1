#include "receiver/amp.hpp"

#include <cmath>
#include <limits>
#include <utility>

namespace grantfree::receiver {
namespace {

/// Damps harder when successive residuals point against each other, and eases off slowly.
class Damping {
 public:
  explicit Damping(std::optional<double> fixed) : adaptive_(!fixed), keep_(fixed.value_or(least)) {}

  /// The share of the old state to keep, given the cosine between the last two residuals.
  /// A stalled run is often in a slow cycle, which the cosine does not show.
  double next(double cosine, bool stalled) {
    if (!adaptive_) return keep_;
    const double conflict = std::clamp(-2 * (cosine + 0.1), 0.0, 1.0);
    keep_ = std::clamp(conflict > 0 ? keep_ + 0.3 * conflict * (1 - keep_) : 0.98 * keep_,
                       stalled ? 2 * least : least, most);
    return keep_;
  }

 private:
  static constexpr double least = 0.15, most = 0.9;
  bool adaptive_;
  double keep_;
};

/// Halving it gains a few hundredths of a decibel.
constexpr double usual_tolerance = 0.02;
/// Iterations without progress that count as a stall.
constexpr int patience = 4;

}  // namespace

template <class Real>
Amp<Real>::Family::Family(Index first, Index count, Index rank, const Amp& amp)
    : Range(first, count, rank, amp.context_),
      rank(rank),
      filter(amp.algebra_, rank, amp.context_.pilots.length()) {
  const Index side = amp.context_.prior.isotropic() ? 0 : rank;
  for (int member = 0; member < amp.context_.team.size(); ++member) {
    sums.push_back({{rank, amp.context_.pilots.length()}, {side, side}});
  }
}

template <class Real>
Amp<Real>::Amp(const Context& context, Index widest_rank)
    : Estimator(context),
      algebra_(context.variant, context.team),
      mean_(context.prior.devices(), widest_rank),
      centre_(context.prior.devices(), widest_rank),
      screen_(context),
      weight_(context.prior.devices()),
      presence_(context.prior.devices()),
      received_(context.prior.antennas, context.pilots.length()),
      score_(received_.height(), received_.width()),
      residual_(received_.height(), received_.width()),
      previous_(received_.height(), received_.width()),
      step_(received_.height(), received_.width()) {
  for (int member = 0; member < context.team.size(); ++member) tiles_.emplace_back(widest_rank);
}

template <class Real>
Outcome Amp<Real>::run(const Slot& slot, int max_iterations) {
  const ReceiverOptions& options = context_.options;
  const double tolerance = options.tolerance.value_or(usual_tolerance);
  // Rounding Y - F X must stay well below the tolerance, or the run would never settle.
  const double rounding = std::pow(4 * std::numeric_limits<Real>::epsilon() / usual_tolerance, 2);
  const Index dimensions = received_.width() * context_.prior.dimensions();

  Outcome outcome{.noise = slot.resolvable(context_.prior.noise, rounding)};
  Damping damping(options.damping);
  double residual_energy = 0, size = 1;
  start(slot);
  for (int& done = outcome.iterations;; ++done) {
    std::swap(residual_, previous_);
    form_residual(outcome.noise);
    const double previous_energy =
        std::exchange(residual_energy, algebra_.inner(residual_, residual_));
    if (!(residual_energy <= 1e4 * (slot.energy + dimensions))) {
      outcome.status = Status::diverged;
      return outcome;
    }
    const double cosine = done < 2 ? 1
                                   : algebra_.inner(residual_, previous_) /
                                         std::sqrt(residual_energy * previous_energy + 1e-300);
    const double keep = done == 0 ? 0 : damping.next(cosine, screen_.stalled());
    const double slack = done == 0 || !options.screening ? 0 : std::max(2 * tolerance, size / 2);
    const double noise_change = update_noise(outcome.noise, keep, slack);
    whiten(residual_, step_);

    // Both measures are relative to the effective noise, so strong devices do not hide weak ones.
    size = std::sqrt(std::abs(algebra_.inner(residual_, step_)) / dimensions);
    const bool settled = done > 0 && std::max(size, noise_change) < tolerance;
    if (settled && screen_.fresh(size, tolerance)) break;
    if (done == max_iterations || (done > 0 && slot.late())) {
      outcome.status = done == max_iterations ? Status::iteration_limit : Status::time_limit;
      if (residual_energy > 2 * (slot.energy + dimensions)) outcome.status = Status::diverged;
      break;
    }

    algebra_.add(score_, 1 - keep, step_, score_);
    project(score_);
    screen_.advance(size, precision_trace_, settled || done + 1 == max_iterations, patience);
    sweep(keep);
  }

  if (outcome.status == Status::time_limit) {
    // Devices that have had no visit still hold the last slot's estimates.
    for (Index n = 0; n < context_.prior.devices(); ++n) {
      if (llr_[n] == 0) mean_.matrix().row(n).setZero();
    }
  }
  finish();
  outcome.score_energy = algebra_.inner(score_, score_);
  outcome.precision_trace = received_.width() * precision_trace_;
  return outcome;
}

template <class Real>
void Amp<Real>::start(const Slot& slot) {
  received_.matrix() = slot.received.matrix().cast<std::complex<Real>>();
  score_.clear();
  llr_.setZero();
  std::fill(weight_.begin(), weight_.end(), Real(0));
  screen_.reset();
  restart();
  for (Family& family : families_) {
    auto& total = family.sums[0];
    family.filter.signals().clear();
    total.signal.clear();
    total.covariance.clear();
    total.variance = total.dormant_power = 0;
    for (Id n = family.first; n < family.first + family.count; ++n) {
      total.dormant_power += screen_.power(n);
    }
  }
}

template <class Real>
void Amp<Real>::form_residual(double noise) {
  // Dormant devices have no Onsager term: like the noise, they take a part of O out of the
  // residual.
  for (Family& family : families_) {
    auto& total = family.sums[0];
    algebra_.add(total.signal, total.dormant_power / received_.width(), family.filter.signals(),
                 total.signal);
  }
  algebra_.add(received_, -noise, score_, residual_);
  subtract_signals(residual_);
}

template <class Real>
void Amp<Real>::sweep(Real keep) {
  Index work = 0;
  for (Family& family : families_) {
    family.filter.prepare();
    screen_.select(family);
    work += std::ssize(family.selected) * family.rank * received_.width();
  }

  const size_t members = work < Algebra<Real>::worth_sharing ? 1 : context_.team.size();
  const auto job = [&](size_t member) {
    for (Index f = 0; f < std::ssize(families_); ++f) {
      auto& sums = families_[f].sums[member];
      sums.signal.clear();
      sums.covariance.clear();
      sums.variance = sums.dormant_power = 0;
      const std::span<const Id> all = families_[f].selected;
      const size_t first = all.size() * member / members, end = all.size() * (member + 1) / members;
      for_each_tile(all.subspan(first, end - first), [&](std::span<const Id> devices) {
        tiles_[member].devices = devices;
        visit(f, tiles_[member], sums, keep);
      });
    }
  };
  members == 1 ? job(0) : context_.team.run(job);

  for (Family& family : families_) {
    auto& total = family.sums[0];
    total.dormant_power += family.dormant_power;
    for (const auto& part : std::span(family.sums).subspan(1, members - 1)) {
      algebra_.add(total.signal, 1, part.signal, total.signal);
      total.covariance.flat() += part.covariance.flat();
      total.variance += part.variance;
      total.dormant_power += part.dormant_power;
    }
  }
}

template <class Real>
void Amp<Real>::visit(Index f, Tile& tile, typename Family::Sums& sums, Real keep) {
  const Family& family = families_[f];
  const Pilots& pilots = context_.pilots;
  const Id* devices = tile.devices.data();
  const Index count = std::ssize(tile.devices), rank = family.rank;

  typename Tile::Scalars fresh, old;
  for (Index i = 0; i < count; ++i) {
    const Id n = devices[i];
    tile.gain[i] = context_.prior.gain[n];
    tile.log_odds[i] = context_.prior.log_odds[n];
    fresh[i] = (1 - keep) * weight_[n];
    old[i] = Real(screen_.awake(n)) * keep;
  }
  algebra_.mix({count, rank, mean_.pick(devices), fresh.data(), centre_.pick(devices), old.data(),
                centre_.pick(devices)});
  family.filter.apply(count, pilots.pick<Real>(devices), tile.z);
  denoise(f, tile);
  algebra_.posterior(count, tile.llr.data(), tile.log_odds.data(), tile.probability.data());

  // AMP gives all devices the same noise, while their own stray from it by about 1 / sqrt(T). With
  // many modes that makes it too sure of itself to screen on.
  typename Tile::Scalars tempered{}, plausibility;
  const Real temper = 1 / (1 + Real(7 * rank) / pilots.length());
  for (Index i = 0; i < count; ++i) tempered[i] = std::max(tile.llr[i], temper * tile.llr[i]);
  algebra_.posterior(count, tempered.data(), tile.log_odds.data(), plausibility.data());

  Index kept = 0;
  Real dormant_power = 0;
  for (Index i = 0; i < count; ++i) {
    const Id n = devices[i];
    const Real p = tile.probability[i], energy = tile.whitened_energy[i];
    const Real power = energy + tile.whitened_variance[i], q = plausibility[i];
    presence_[n] = std::max(q * q * energy, old[i] * presence_[n]);
    screen_.report(family, n, presence_[n], p * power, q * power);
    const bool counts = p * p * energy >= family.least_energy;
    llr_[n] = tile.llr[i];
    weight_[n] = Real(counts) * p;
    dormant_power += Real(!counts) * Real(screen_.power(n));
    tile.kept_place[kept] = i;
    tile.kept_device[kept] = n;
    tile.kept_probability[kept] = p;
    kept += counts;
  }
  sums.dormant_power += dormant_power;
  tile.kept = kept;
  if (kept == 0) return;

  algebra_.mix({.rows = kept,
                .width = rank,
                .a = kept_means(tile),
                .a_weight = tile.kept_probability.data(),
                .out = tile.rows});
  algebra_.multiply({rank, pilots.length(), kept, tile.rows, Form::transpose,
                     pilots.pick<Real>(tile.kept_device.data()), sums.signal, 1, true});
  tally(f, tile, sums);
}

template class Amp<float>;
template class Amp<double>;

}  // namespace grantfree::receiver
