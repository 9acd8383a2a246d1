#include "receiver/algorithms/amp.hpp"

#include <cmath>
#include <limits>
#include <utility>

#include "receiver/algorithms/damping.hpp"
#include "receiver/algorithms/screen.hpp"
#include "receiver/channels/denoiser.hpp"
#include "receiver/decisions/mismatch.hpp"

namespace grantfree::receiver {
namespace {

using namespace tuning::amp;

template <class Real>
class Amp final : public Inference {
 public:
  Amp(const Context& context, const Prior& prior)
      : context_(context),
        algebra_(context.algebra<Real>()),
        denoiser_((prior.channels.isotropic()
                       ? isotropic_denoiser<Real>
                       : correlated_denoiser<Real>)(context, prior.channels)),
        screen_(prior, context.pilots.length(), context.options.screening),
        centre_(prior.devices(), widest_rank()),
        weight_(prior.devices()),
        presence_(prior.devices()),
        received_(prior.antennas(), context.pilots.length()),
        score_(received_.height(), received_.width()),
        residual_(received_.height(), received_.width()),
        previous_(received_.height(), received_.width()),
        step_(received_.height(), received_.width()) {
    for (const auto& group : denoiser_->groups()) {
      screen_.add_group(group, group.rank);
      filters_.emplace_back(algebra_, group.rank, received_.width());
    }
    for (int thread = 0; thread < context.team.size(); ++thread) {
      Worker& worker = workers_.emplace_back(Worker{Tile<Real>(widest_rank()), {}});
      for (Index g = 0; g < groups(); ++g) worker.sums.push_back(denoiser_->make_sums(g));
    }
  }

  void run(const Task& task, Posterior& result) override {
    const Run run{task.prior, denoiser_->start(result), result.llr};
    start(task.slot, run);
    result.outcome = measured(iterate(task, run));
    if (result.outcome.status != Status::converged) {
      // Devices that have had no visit still hold the last slot's estimates.
      for (Index n = 0; n < task.prior.devices(); ++n) {
        if (run.llr[n] == 0) run.mean.matrix().row(n).setZero();
      }
    }
    denoiser_->finish(task.prior.channels, result);
    if (result.score.height() > 0) result.score.matrix() = score_.matrix().template cast<Complex>();
    for (Index g = 0; g < task.prior.groups(); ++g) {
      const double visibility = denoiser_->groups()[std::min(g, groups() - 1)].visibility;
      result.free_share[g] = result.outcome.noise * visibility / task.prior.antennas();
    }
    result.complete(context_, task.prior);
  }

 private:
  /// What the sweeps of a run read and write.
  struct Run {
    const Prior& prior;
    const Panel<Real>& mean;  ///< Per device: E[h | active].
    Eigen::VectorXd& llr;
  };

  /// A thread's scratch. After a sweep, the first has the sums of all.
  struct Worker {
    Tile<Real> tile;
    std::vector<GroupSums<Real>> sums;
  };

  Index groups() const { return std::ssize(denoiser_->groups()); }
  Index widest_rank() const {
    return std::ranges::max(denoiser_->groups(), {}, [](auto& group) { return group.rank; }).rank;
  }

  void start(const Slot& slot, const Run& run) {
    received_.matrix() = slot.received.matrix().cast<std::complex<Real>>();
    score_.clear();
    run.llr.setZero();
    std::ranges::fill(weight_, Real(0));
    screen_.reset(run.prior);
    for (Index g = 0; g < groups(); ++g) {
      filters_[g].signals().clear();
      workers_[0].sums[g].clear();
      workers_[0].sums[g].dormant_power = denoiser_->groups()[g].of(screen_.powers()).sum();
    }
  }

  Outcome iterate(const Task& task, const Run& run) {
    const ReceiverOptions& options = context_.options;
    const double tolerance = options.tolerance.value_or(usual_tolerance);
    const double rounding =
        std::pow(rounding_margin * std::numeric_limits<Real>::epsilon() / usual_tolerance, 2);
    const Index dimensions = received_.width() * run.prior.channels.dimensions();
    const double scale = task.slot.energy + dimensions;

    Outcome outcome{.algorithm = Algorithm::amp,
                    .noise = task.slot.resolvable(run.prior.noise, rounding)};
    Damping damping(options.damping);
    double residual_energy = 0, size = 1;
    for (int& done = outcome.iterations;; ++done) {
      std::swap(residual_, previous_);
      form_residual(outcome.noise);
      const double previous_energy =
          std::exchange(residual_energy, algebra_.inner(residual_, residual_));
      if (!(residual_energy <= blow_up * scale)) {
        outcome.status = Status::diverged;
        return outcome;
      }
      const double norms = std::sqrt(residual_energy * previous_energy);
      const double cosine =
          done < 2 || norms == 0 ? 1 : algebra_.inner(residual_, previous_) / norms;
      const double keep = done == 0 ? 0 : damping.next(cosine);
      const double slack = done == 0 || !options.screening ? 0 : slack_per_step * size;
      const double noise_change =
          denoiser_->update_noise(workers_[0].sums, outcome.noise, keep, slack);
      denoiser_->whiten(residual_, step_);

      // Both measures are relative to the effective noise, so strong devices do not hide weak ones.
      size = std::sqrt(std::abs(algebra_.inner(residual_, step_)) / dimensions);
      const bool settled = done > 0 && std::max(size, noise_change) < tolerance;
      if (settled && screen_.fresh(size, tolerance)) return outcome;
      if (task.watchful && done >= tuning::mismatch::least_iterations &&
          noise_change < tuning::mismatch::level_noise && shows_more_noise(measured(outcome))) {
        outcome.status = Status::inconsistent;
        return outcome;
      }
      if (const auto limit =
              done > 0 ? task.budget.limit_after(done, outcome.work) : std::nullopt) {
        outcome.status = residual_energy > useless_residual * scale ? Status::diverged : *limit;
        return outcome;
      }

      algebra_.add(score_, 1 - keep, step_, score_);
      screen_.advance(size, denoiser_->precision_trace(), settled, patience);
      outcome.work += sweep(run, keep);
    }
  }

  Outcome measured(Outcome outcome) const {
    outcome.score_energy = algebra_.inner(score_, score_);
    outcome.precision_trace = received_.width() * denoiser_->precision_trace();
    return outcome;
  }

  void form_residual(double noise) {
    algebra_.add(received_, -noise, score_, residual_);
    for (Index g = 0; g < groups(); ++g) {
      // Dormant devices have no Onsager term: like the noise, they take a part of O out of the
      // residual.
      const GroupSums<Real>& total = workers_[0].sums[g];
      algebra_.add(total.signal, total.dormant_power / received_.width(), filters_[g].signals(),
                   total.signal);
      denoiser_->subtract(g, total.signal, residual_);
    }
  }

  /// Returns its work.
  double sweep(const Run& run, Real keep) {
    Index work = 0, visits = 0;
    for (Index g = 0; const auto& group : denoiser_->groups()) {
      denoiser_->project(g, score_, filters_[g].signals());
      filters_[g].prepare();
      const Index count = std::ssize(screen_.select(g++, group.visibility));
      visits += count;
      work += count * group.rank * received_.width();
    }

    const size_t threads = work < Algebra<Real>::worth_sharing ? 1 : workers_.size();
    const auto job = [&](size_t thread) {
      Worker& worker = workers_[thread];
      for (Index g = 0; g < groups(); ++g) {
        worker.sums[g].clear();
        const DeviceList all = screen_.group(g).selected;
        const size_t first = all.size() * thread / threads,
                     end = all.size() * (thread + 1) / threads;
        for_each_tile(all.subspan(first, end - first), [&](DeviceList devices) {
          worker.tile.devices = devices;
          observe(run, g, worker.tile, keep);
          admit(run, g, worker.tile, worker.sums[g], keep);
          if (worker.tile.kept > 0) accumulate(run, g, worker.tile, worker.sums[g]);
        });
      }
    };
    threads == 1 ? job(0) : context_.team.run(job);

    for (Index g = 0; g < groups(); ++g) {
      GroupSums<Real>& total = workers_[0].sums[g];
      total.dormant_power += screen_.group(g).dormant_power;
      for (const Worker& worker : std::span(workers_).subspan(1, threads - 1)) {
        const GroupSums<Real>& part = worker.sums[g];
        algebra_.add(total.signal, 1, part.signal, total.signal);
        total.covariance.flat() += part.covariance.flat();
        total.variance += part.variance;
        total.dormant_power += part.dormant_power;
      }
    }
    return tuning::work::amp_sweep(work, visits, received_.width(), received_.height(),
                                   run.prior.channels.layers());
  }

  /// Damps the tile's X, correlates its pilots with O, and denoises.
  void observe(const Run& run, Index g, Tile<Real>& tile, Real keep) {
    const Index rank = denoiser_->groups()[g].rank;
    PerTile<Real> fresh, old;
    for (Index i = 0; const Id n : tile.devices) {
      fresh[i] = (1 - keep) * weight_[n];
      old[i++] = Real(screen_.awake(n)) * keep;
    }
    const Rows<Real> centre = centre_.pick(tile.devices).left(rank);
    algebra_.mix({.a = run.mean.pick(tile.devices).left(rank),
                  .a_weight = fresh.data(),
                  .b = centre,
                  .b_weight = old.data(),
                  .out = centre});
    context_.pilots.correlate(tile.devices, filters_[g], tile.z.top(centre.height).left(rank));
    denoiser_->denoise(g, run.prior.channels, centre_, run.mean, tile);
  }

  /// Tells the screen what the visit showed, and lists the devices whose means are worth keeping.
  void admit(const Run& run, Index g, Tile<Real>& tile, GroupSums<Real>& sums, Real keep) {
    const Index count = std::ssize(tile.devices);
    const Real temper = 1 / (1 + Real(tempering * denoiser_->groups()[g].rank) / received_.width());
    for (Index i = 0; i < count; ++i) {
      tile.tempered_llr[i] = std::max(tile.llr[i], temper * tile.llr[i]);
    }
    run.prior.activity.probabilities(algebra_, tile.devices, tile.llr, tile.probability);
    run.prior.activity.probabilities(algebra_, tile.devices, tile.tempered_llr, tile.plausibility);

    const Screen::GroupScreen group = screen_.group(g);
    Index kept = 0;
    Real dormant_power = 0;
    for (Index i = 0; i < count; ++i) {
      const Id n = tile.devices[i];
      const Moments<Real> moments = tile.moments(i);
      const Real p = tile.probability[i], q = tile.plausibility[i];
      presence_[n] = std::max(moments.mean_energy(q), Real(screen_.awake(n)) * keep * presence_[n]);
      screen_.report(group, n, presence_[n], moments.power(p), moments.power(q));
      const bool counts = moments.mean_energy(p) >= group.least_energy;
      run.llr[n] = tile.llr[i];
      weight_[n] = Real(counts) * p;
      dormant_power += Real(!counts) * Real(screen_.powers()[n]);
      tile.kept_place[kept] = i;
      tile.kept_device[kept] = n;
      tile.kept_probability[kept] = p;
      kept += counts;
    }
    sums.dormant_power += dormant_power;
    tile.kept = kept;
  }

  /// Adds the kept devices to F X and to G.
  void accumulate(const Run& run, Index g, Tile<Real>& tile, GroupSums<Real>& sums) {
    const Rows<Real> signals = tile.rows.top(tile.kept).left(denoiser_->groups()[g].rank);
    algebra_.mix({.a = denoiser_->kept_means(g, run.mean, tile),
                  .a_weight = tile.kept_probability.data(),
                  .out = signals});
    context_.pilots.accumulate(algebra_, tile.kept_devices(), signals, sums.signal);
    denoiser_->tally(g, tile, sums);
  }

  const Context& context_;
  Algebra<Real> algebra_;
  std::unique_ptr<Denoiser<Real>> denoiser_;
  Screen screen_;
  Panel<Real> centre_;        ///< Per device: the damped X.
  std::vector<Real> weight_;  ///< The probability of devices that are in X, and zero for others.
  /// The whitened energy of a device's plausible mean, which fades no faster than the damped X.
  std::vector<Real> presence_;
  Panel<Real> received_, score_, residual_, previous_, step_;  ///< antennas x T; score_ is O.
  std::vector<MatchedFilter<Real>> filters_;                   ///< O in each group's coordinates.
  std::vector<Worker> workers_;
};

}  // namespace

std::unique_ptr<Inference> make_amp(const Context& context, const Prior& prior) {
  if (context.pilots.single()) return std::make_unique<Amp<float>>(context, prior);
  return std::make_unique<Amp<double>>(context, prior);
}

}  // namespace grantfree::receiver
