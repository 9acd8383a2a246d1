#include "receiver/algorithms/amp.hpp"

#include <cmath>
#include <limits>
#include <utility>

#include "receiver/algorithms/damping.hpp"
#include "receiver/algorithms/grid.hpp"
#include "receiver/algorithms/products.hpp"
#include "receiver/algorithms/screen.hpp"
#include "receiver/algorithms/turns.hpp"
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
        width_(prior.layout().width()),
        batch_size_(std::max<Index>(tile_size / width_, 1) * width_),
        algebra_(context.algebra<Real>()),
        // Where pilots are alike, an early turn would take the signals of a later one.
        turns_(algebra_, prior, context.pilots.length(),
               prior.channels.isotropic() && context.options.screening && !context.pilots.grid() &&
                   !context.pilots.coherent()),
        denoiser_((prior.channels.isotropic()
                       ? isotropic_denoiser<Real>
                       : correlated_denoiser<Real>)(context, prior.channels)),
        screen_(prior, context.pilots.length(), context.options.screening),
        centre_(prior.devices(), widest_rank()),
        centred_(prior.devices()),
        stored_(prior.devices()),
        weight_(prior.devices()),
        presence_(prior.devices()),
        received_(prior.channels.columns(), context.pilots.length()),
        score_(received_.height(), received_.width()),
        residual_(received_.height(), received_.width()),
        previous_(received_.height(), received_.width()),
        step_(received_.height(), received_.width()) {
    for (const auto& group : denoiser_->groups()) {
      screen_.add_group(group, group.modes);
      products_.emplace_back(context, group.rank, prior.channels.isotropic());
    }
    if (context.pilots.grid()) {
      grid_ = std::make_unique<Grid<Real>>(context, prior.channels, widest_rank());
    }
    for (int thread = 0; thread < context.team.size(); ++thread) {
      Worker& worker = workers_.emplace_back(widest_rank());
      for (Index i = 0; i < batch_size_; i += tile_size) worker.tiles.emplace_back(widest_rank());
      worker.weights.resize(width_);
      if (grid_) worker.grid = grid_->make_scratch();
      for (Index g = 0; g < groups(); ++g) worker.sums.push_back(denoiser_->make_sums(g));
    }
  }

  void run(const Task& task, Posterior& result) override {
    const Run run{task.prior, denoiser_->start(result), result.llr};
    start(task.slot, run);
    result.outcome = measured(iterate(task, run));
    for (Index n = 0; n < task.prior.devices(); ++n) {
      if (!stored_[n]) run.mean.clear(n, 1);  // It holds the last slot's estimate.
    }
    denoiser_->finish(task.prior.channels, result);
    if (result.score.height() > 0) {
      result.score.matrix() = score_.matrix().conjugate().template cast<Complex>();
    }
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
    explicit Worker(Index rank) : queue(rank) {}

    typename Products<Real>::Queue queue;
    std::vector<Tile<Real>> tiles;  ///< Those of a batch.
    std::vector<double> weights;    ///< Of one sender's columns.
    std::unique_ptr<typename Grid<Real>::Scratch> grid;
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
    std::ranges::fill(stored_, false);
    // A slot far quieter than the prior expects would take many iterations to show that.
    const double excess =
        slot.energy / double(run.prior.antennas()) - run.prior.noise * double(received_.width());
    screen_.reset(run.prior, quiet_margin * std::max(excess, 0.0));
    for (Index g = 0; g < groups(); ++g) {
      products_[g].score().clear();
      workers_[0].sums[g].clear();
      workers_[0].sums[g].dormant_power = denoiser_->groups()[g].of(screen_.powers()).sum();
    }
    turns_.reset(run.prior, screen_.powers());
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
    Damping damping(options.damping, turns_.count());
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
      const double previous_size =
          std::exchange(size, std::sqrt(std::abs(algebra_.inner(residual_, step_)) / dimensions));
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
      const bool ending =
          done > 0 && screen_.ending(std::max(size, noise_change), previous_size, tolerance);
      screen_.advance(size, denoiser_->precision_trace(), ending, patience);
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
      algebra_.add(total.signal, total.dormant_power / received_.width(), products_[g].score(),
                   total.signal);
      denoiser_->subtract(g, total.signal, residual_);
    }
  }

  /// Returns its work.
  double sweep(const Run& run, Real keep) {
    for (Index g = 0; g < groups(); ++g) {
      denoiser_->project(g, score_, products_[g].score());
      workers_[0].sums[g].clear();
    }
    if (turns_.count() == 1) return take_turn(run, {}, keep);
    const typename Turns<Real>::Start start{score_, 1 / denoiser_->groups()[0].peak_precision,
                                            1.0 - keep};
    double work = 0;
    for (Index turn = 0; turn < turns_.count(); ++turn) {
      work += take_turn(run, turns_.devices(turn), keep);
      denoiser_->assume_noise(turns_.pass(turn, start, products_[0].score(), workers_[0].sums[0]));
    }
    return work;
  }

  /// Visits the devices that are due, of a `part` or else of all groups, and adds them to the sums.
  /// Returns the work.
  double take_turn(const Run& run, std::optional<DeviceSpan> part, Real keep) {
    Index work = 0, visits = 0;
    for (Index g = 0; const auto& group : denoiser_->groups()) {
      products_[g].prepare();
      const Index count = std::ssize(screen_.select(g++, group.visibility, part.value_or(group)));
      visits += count;
      work += count * group.rank * received_.width();
    }

    const size_t threads = work < Algebra<Real>::worth_sharing ? 1 : workers_.size();
    const auto job = [&](size_t thread) {
      Worker& worker = workers_[thread];
      for (Index g = 0; g < groups(); ++g) {
        if (thread > 0) worker.sums[g].clear();
        const DeviceList all = screen_.group(g).selected;
        const size_t senders = all.size() / width_, first = senders * thread / threads * width_,
                     end = senders * (thread + 1) / threads * width_;
        for_each_tile(
            all.subspan(first, end - first),
            [&](DeviceList batch) { visit(run, g, batch, worker, keep); }, batch_size_);
        flush(g, worker);
      }
    };
    threads == 1 ? job(0) : context_.team.run(job);

    for (Index g = 0; g < groups(); ++g) {
      GroupSums<Real>& total = workers_[0].sums[g];
      total.dormant_power += screen_.group(g).dormant_power;
      for (const Worker& worker : std::span(workers_).subspan(1, threads - 1)) {
        const GroupSums<Real>& own = worker.sums[g];
        algebra_.add(total.signal, 1, own.signal, total.signal);
        total.covariance.flat() += own.covariance.flat();
        total.variance += own.variance;
        total.dormant_power += own.dormant_power;
      }
    }
    return tuning::work::amp_sweep(work, visits, received_.width(), received_.height(),
                                   run.prior.channels.layers());
  }

  void visit(const Run& run, Index g, DeviceList batch, Worker& worker, Real keep) {
    size_t used = 0;
    for_each_tile(batch, [&](DeviceList devices) { worker.tiles[used++].devices = devices; });
    const auto tiles = std::span(worker.tiles).first(used);
    // On a grid, one awake column gives all those of its sender a centre.
    const auto awake = [&](Id n) { return screen_.awake(n); };
    const bool whole = grid_ && std::ranges::any_of(batch, awake);
    for (Tile<Real>& tile : tiles) damp(run, g, tile, keep, whole);
    if (whole) grid_->see(batch, denoiser_->groups()[g].rank, centre_, awake, *worker.grid);
    if (grid_) grid_->correlate(batch, products_[g].filter(), *worker.grid);
    for (size_t t = 0; t < used; ++t) observe(run, g, t, worker);
    if (width_ > 1) couple(run, batch, worker);
    for (Tile<Real>& tile : tiles) {
      admit(run, g, tile, worker.sums[g], keep);
      store(run, g, tile);
    }

    if (grid_) worker.grid->columns.clear();
    for (size_t t = 0; t < used; ++t) accumulate(g, t, worker);
    for (Index i = 0; grid_ && i < std::ssize(batch); i += width_) {
      if (std::ranges::none_of(batch.subspan(i, width_), [&](Id n) { return weight_[n] > 0; })) {
        continue;
      }
      grid_->accumulate(batch[i], i, *worker.grid, *denoiser_, worker.sums[g]);
    }
  }

  /// Moves the centres of the awake devices towards X, or those of the `whole` tile.
  void damp(const Run& run, Index g, Tile<Real>& tile, Real keep, bool whole) {
    PerTile<Real> old;
    tile.centred.count = tile.dormant.count = 0;
    for (Index i = 0; const Id n : tile.devices) {
      const bool awake = screen_.awake(n);
      old[tile.centred.count] = Real(awake) * std::exchange(centred_[n], Real(awake)) * keep;
      tile.dormant.add_if(!awake, i, n, 0);
      tile.centred.add_if(awake | whole, i++, n, (1 - keep) * weight_[n]);
    }
    const Index rank = denoiser_->groups()[g].rank;
    const Rows<Real> centre = centre_.pick(tile.centred.devices()).left(rank);
    algebra_.mix({.a = run.mean.pick(tile.centred.devices()).left(rank),
                  .a_weight = tile.centred.weights.data(),
                  .b = centre,
                  .b_weight = old.data(),
                  .out = centre});
  }

  /// Correlates the pilots of the worker's t-th tile with O, and denoises.
  void observe(const Run& run, Index g, Index t, Worker& worker) {
    Tile<Real>& tile = worker.tiles[t];
    const Index count = std::ssize(tile.devices), rank = denoiser_->groups()[g].rank;
    if (grid_) {
      algebra_.mix({.a = worker.grid->columns.slice(t * tile_size, count).left(rank),
                    .out = tile.z.top(count).left(rank)});
    } else {
      products_[g].correlate(tile);
    }
    denoiser_->denoise(g, run.prior.channels, grid_ ? grid_->seen() : centre_, tile);
    for (Index i = 0; i < count; ++i) run.llr[tile.devices[i]] = tile.llr[i];
  }

  /// Gives each column of the tiles its sender's ratio, and its weight within the sender.
  void couple(const Run& run, DeviceList batch, Worker& worker) const {
    run.prior.activity.pool(batch, run.llr);
    for (Index first = 0; first < std::ssize(batch); first += width_) {
      const double llr =
          run.prior.activity.sender_llr(&run.llr[batch[first]], worker.weights.data());
      for (size_t i = first; const double weight : worker.weights) {
        Tile<Real>& tile = worker.tiles[i / tile_size];
        tile.llr[i % tile_size] = Real(llr);
        tile.weight[i++ % tile_size] = Real(weight);
      }
    }
  }

  /// Tells the screen what the visit showed, and lists the devices that stay in the estimate.
  void admit(const Run& run, Index g, Tile<Real>& tile, GroupSums<Real>& sums, Real keep) {
    const Index count = std::ssize(tile.devices);
    const Real temper =
        1 / (1 + Real(tempering * denoiser_->groups()[g].modes) / received_.width());
    for (Index i = 0; i < count; ++i) {
      tile.tempered_llr[i] = std::max(tile.llr[i], temper * tile.llr[i]);
    }
    run.prior.activity.probabilities(algebra_, tile.devices, tile.llr, tile.probability);
    run.prior.activity.probabilities(algebra_, tile.devices, tile.tempered_llr, tile.plausibility);

    const Screen::GroupScreen group = screen_.group(g);
    // In two loops, so that the compiler makes no branches, which could not be predicted.
    PerTile<Real> weight, presence, power, risk;
    Real dormant_power = 0;
    for (Index i = 0; i < count; ++i) {
      const Moments<Real> moments = tile.moments(i);
      const Real p = tile.weight[i] * tile.probability[i],
                 q = tile.weight[i] * tile.plausibility[i];
      weight[i] = moments.mean_energy(p) >= group.least_energy ? p : 0;
      presence[i] = moments.mean_energy(q);
      power[i] = moments.power(p);
      risk[i] = moments.power(q);
    }
    tile.kept.count = 0;
    for (Index i = 0; i < count; ++i) {
      const Id n = tile.devices[i];
      presence_[n] = std::max(presence[i], Real(screen_.awake(n)) * keep * presence_[n]);
      screen_.report(group, n, presence_[n], power[i], risk[i]);
      weight_[n] = weight[i];
      dormant_power += Real(weight[i] == 0) * Real(screen_.powers()[n]);
      tile.kept.add_if(weight[i] > 0, i, n, weight[i]);
    }
    sums.dormant_power += dormant_power;
  }

  /// Stores the means that will be read. A dormant device that is probably silent can wait for a
  /// look at everyone, with which every run that converges ends.
  void store(const Run& run, Index g, const Tile<Real>& tile) {
    const bool everyone = screen_.group(g).all;
    Picked<Real> wanted;
    for (Index i = 0; const Id n : tile.devices) {
      wanted.add_if(everyone | (weight_[n] > 0) | (tile.probability[i] > Real(least_stored)), i, n,
                    tile.scale[i]);
      ++i;
    }
    denoiser_->store(g, tile.z, wanted, run.mean);
    for (const Id n : wanted.devices()) stored_[n] = true;
  }

  /// Adds the kept devices of the worker's t-th tile to G, and to F X or to the grid's signals.
  void accumulate(Index g, Index t, Worker& worker) {
    Tile<Real>& tile = worker.tiles[t];
    const Picked<Real>& kept = tile.kept;
    if (kept.count == 0) return;
    const Index rank = denoiser_->groups()[g].rank;
    auto& queue = worker.queue;
    if (queue.count + kept.count > tile_size) flush(g, worker);
    const auto rows = grid_ ? worker.grid->columns.pick(kept.places(), t * tile_size)
                            : queue.signals.slice(queue.count, kept.count);
    PerTile<Real> weights;
    for (Index k = 0; k < kept.count; ++k) {
      weights[k] = kept.weights[k] * tile.scale[kept.places()[k]];
    }
    algebra_.mix({.a = tile.z.pick(kept.places()).left(rank),
                  .a_weight = weights.data(),
                  .out = rows.left(rank)});
    if (!grid_) {
      std::ranges::copy(kept.devices(), queue.devices.begin() + queue.count);
      queue.count += kept.count;
    }
    denoiser_->tally(g, tile, worker.sums[g]);
  }

  void flush(Index g, Worker& worker) const {
    products_[g].accumulate(worker.queue, denoiser_->groups()[g].peak_precision,
                            worker.sums[g].signal);
  }

  const Context& context_;
  Index width_;       ///< Of a sender.
  Index batch_size_;  ///< The whole senders that fit into a tile, or else one.
  Algebra<Real> algebra_;
  Turns<Real> turns_;
  std::unique_ptr<Denoiser<Real>> denoiser_;
  Screen screen_;
  Panel<Real> centre_;         ///< Per device: the damped X.
  std::vector<Real> centred_;  ///< 1 if that is up to date, and 0 if it stands for zero.
  std::vector<char> stored_;   ///< Whether this run has written its mean.
  std::vector<Real> weight_;   ///< The probability of devices that are in X, and zero for others.
  /// The whitened energy of a device's plausible mean, which fades no faster than the damped X.
  std::vector<Real> presence_;
  Panel<Real> received_, score_, residual_, previous_, step_;  ///< antennas x T; score_ is O.
  std::vector<Products<Real>> products_;                       ///< Per group.
  std::unique_ptr<Grid<Real>> grid_;
  std::vector<Worker> workers_;
};

}  // namespace

std::unique_ptr<Inference> make_amp(const Context& context, const Prior& prior) {
  if (context.pilots.single()) return std::make_unique<Amp<float>>(context, prior);
  return std::make_unique<Amp<double>>(context, prior);
}

}  // namespace grantfree::receiver
