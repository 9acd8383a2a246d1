#include "grantfree/receiver.hpp"

#include <cmath>

#include "kernels/denormals.hpp"
#include "model/require.hpp"
#include "receiver/checks.hpp"
#include "receiver/detector.hpp"
#include "receiver/gaussian/known_activity.hpp"
#include "receiver/learning/across_slots.hpp"

namespace grantfree {

using namespace receiver;

namespace {

/// The part of the set-up that copies of a receiver share.
struct Prepared {
  Pilots pilots;
  std::shared_ptr<const Network> network;
};

/// Null for one access point, and `earlier` if that still serves.
std::shared_ptr<const Network> network_for(const Model& model, const Pilots& pilots,
                                           const ReceiverOptions& options,
                                           std::shared_ptr<const Network> earlier = {}) {
  if (!model.distributed() || (earlier && earlier->serves(model))) return earlier;
  return std::make_shared<const Network>(model, pilots, options.screening);
}

Pilots set_up(const Model& model, const ConstMatrixRef& columns, bool single) {
  return {columns, model.signature(), single};
}
Pilots set_up(const Model&, const pilots::Fourier& stated, bool single) { return {stated, single}; }

template <class Given>
Prepared prepare(const Model& model, const Given& given, const ReceiverOptions& options) {
  check_options(model, options);
  check_pilots(model, given);
  Pilots pilots = set_up(model, given, options.precision == Precision::float32);
  auto network = network_for(model, pilots, options);
  if (pilots.single() &&
      Prior(model, pilots, 1, network).dynamic_range(pilots.length()) >= tuning::single_range) {
    pilots = set_up(model, given, false);
  }
  return {std::move(pilots), std::move(network)};
}

}  // namespace

class Receiver::Implementation {
 public:
  Implementation(const Model& model, Prepared prepared, ReceiverOptions options)
      : model(model),
        pilots(std::move(prepared.pilots)),
        network(std::move(prepared.network)),
        options(std::move(options)),
        variant_(kernels::select()),
        team_(this->options.threads),
        slot_(model.antennas(), model.pilot_length()),
        channel_(model.antennas()),
        noise_(model.access_points().size()) {
    restart(model);
  }

  void restart(const Model& replacement) {
    configure(replacement);
    if (options.learn.gain || options.learn.covariance) learner.emplace(model, options.learn);
  }

  template <class Real>
  Report detect(const ConstMatrixRef& received, const DetectionBuffers<Real>& result) {
    const kernels::FlushDenormals flush;
    const Budget budget = Budget::of(options);
    load(received);
    const double unit = std::sqrt(model.noise_variance());
    require(std::is_same_v<Real, double> || (unit / most_norm_ > tuning::least_single_unit &&
                                             unit / least_norm_ < tuning::most_single_unit),
            "noise_variance is ", model.noise_variance(), " with pilots of norm ", least_norm_,
            " to ", most_norm_, "; channels of that scale need double precision");
    const auto run = [&](Detector& detector) {
      detector.detect(slot_, budget, unit, {result, detector.senders().first}, result.activity);
    };
    if (detectors_.size() == 1) {
      run(*detectors_[0]);
    } else {
      team_.run([&](size_t thread) {
        for (size_t i = thread; i < detectors_.size(); i += team_.size()) run(*detectors_[i]);
      });
    }
    write_channels(unit, result);

    Report report = detectors_[0]->report();
    for (const auto& detector : std::span(detectors_).subspan(1)) {
      const Report& other = detector->report();
      report.status = std::max(report.status, other.status);
      report.converged = report.converged && other.converged;
      report.algorithm = std::max(report.algorithm, other.algorithm);
      report.attempts = std::max(report.attempts, other.attempts);
      report.iterations = std::max(report.iterations, other.iterations);
      report.mismatch = report.mismatch || other.mismatch;
      report.noise_variance += other.noise_variance;
    }
    report.noise_variance *= model.noise_variance() / detectors_.size();
    if (learner) learn(*learner, unit, result.probability);
    return report;
  }

  Matrix<Complex> known_activity(const ConstMatrixRef& received, const Vector<bool>& active,
                                 const Vector<Index>& choice) {
    check_known(model, active, choice);
    const kernels::FlushDenormals flush;
    load(received);
    return estimate_known({pilots, options, variant_, team_}, model, slot_, active, choice);
  }

  Model model;
  Pilots pilots;
  std::shared_ptr<const Network> network;
  const ReceiverOptions options;
  std::optional<Learner> learner;

 private:
  /// Changes nothing if it throws.
  void configure(const Model& replacement) {
    const bool reshared = replacement.paths() != model.paths() ||
                          replacement.signature().grid != model.signature().grid;
    require(!reshared || !pilots.fourier(),
            "paths is given with Fourier pilots; expected a model without choices or paths");
    Pilots next = reshared ? pilots.rebuilt(replacement.signature(), pilots.single()) : pilots;
    auto links = network_for(replacement, next, options, network);
    const Prior prior(replacement, next,
                      options.learn.noise_variance ? tuning::learning_headroom : 1, links);
    const bool widen =
        pilots.single() && prior.dynamic_range(pilots.length()) >= tuning::single_range;
    const bool split = options.per_group && prior.groups() > 1;
    if (detectors_.empty() || split || widen || reshared || !detectors_[0]->update(prior)) {
      if (widen) next = next.rebuilt(replacement.signature(), false);
      std::vector<std::unique_ptr<Detector>> detectors;
      const auto subspaces =
          split ? split_by_group(prior, pilots.length()) : std::vector{Subspace{prior}};
      for (const Subspace& subspace : subspaces) {
        const Pilots own = next.slice(subspace.first_device, subspace.prior.devices());
        detectors.push_back(std::make_unique<Detector>(
            Context{own, options, variant_, split ? alone_ : team_}, subspace));
      }
      detectors_ = std::move(detectors);
      pilots = std::move(next);
      least_norm_ = pilots.norms().minCoeff();
      most_norm_ = pilots.norms().maxCoeff();
    }
    model = replacement;
    network = std::move(links);
  }

  void load(const ConstMatrixRef& received) {
    check_received(model, received);
    const double scale = 1 / std::sqrt(model.noise_variance());
    received.visit([&](const auto& block) {
      for (Index m = 0; m < block.cols(); ++m) {
        Complex* const row = slot_.received[m];
        for (Index t = 0; t < block.rows(); ++t) row[t] = scale * Complex(block(t, m));
      }
    });
    slot_.energy = slot_.received.flat().square().sum();
    const double snr = slot_.energy / (received.rows() * received.cols());
    if (snr <= tuning::received_margin * limits::snr) return;
    require(received.visit([](const auto& block) { return block.allFinite(); }),
            "received holds NaN or infinity; expected finite values");
    require(false, "received has ", snr, " times the power of the noise; the limit is ",
            tuning::received_margin * limits::snr);
  }

  template <class Real>
  void write_channels(double unit, const DetectionBuffers<Real>& result) {
    const Index devices = model.devices(), size = model.columns() * model.antennas();
    const auto of = [&](std::complex<Real>* matrix, Index n) {
      return Eigen::VectorX<Real>::Map(reinterpret_cast<Real*>(matrix + n * size), 2 * size);
    };
    const double least = pilots.fourier() ? tuning::least_probability : tuning::least_reported;
    const auto plausible = [&](Index n) {
      return result.active[n] || result.probability[n] >= least;
    };
    ChannelList<Real>* const list = result.list;
    const auto listed = [&](Index n) {
      return list && (list->plausible ? plausible(n) : result.active[n]);
    };
    Index next = list ? std::ssize(list->devices) : 0;
    for (Index n = 0; n < devices; ++n) {
      if (listed(n)) list->devices.push_back(n);
    }
    if (list) list->values.resize(list->devices.size() * size);
    for (std::complex<Real>* matrix : {result.channels, result.posterior_mean}) {
      if (matrix) std::fill_n(reinterpret_cast<Real*>(matrix), 2 * devices * size, Real(0));
    }
    // A device's rows go to the first array that wants them, and from there to the others.
    const auto first_place = [&](Index n) -> std::complex<Real>* {
      if (listed(n)) return &list->values[next++ * size];
      if (result.channels && result.active[n]) return result.channels + n * size;
      return result.posterior_mean && plausible(n) ? result.posterior_mean + n * size : nullptr;
    };
    for (const auto& detector : detectors_) {
      for (Index n = detector->senders().first, end = detector->senders().end(); n < end; ++n) {
        std::complex<Real>* const rows = first_place(n);
        if (!rows) continue;
        detector->write_channels(n, unit, rows);
        if (result.channels && result.active[n]) of(result.channels, n) = of(rows, 0);
        if (result.posterior_mean) {
          of(result.posterior_mean, n) = Real(result.probability[n]) * of(rows, 0);
        }
      }
    }
  }

  void learn(Learner& from, double unit, const double* probability) {
    for (Index g = 0; g < std::ssize(model.groups()); ++g) {
      Detector& detector = *detectors_[detectors_.size() == 1 ? 0 : g];
      if (detector.report().status == Status::diverged) continue;
      for (Index n = model.first_device(g); n < model.first_device(g + 1); ++n) {
        const double p = probability[n];
        if (p < tuning::least_probability) continue;
        const double energy = detector.sample_channel(n, unit, channel_.data());
        if (!network) {
          from.observe(model, g, n, p, channel_,
                       detector.effective_noise() * model.noise_variance() / energy);
          continue;
        }
        for (Index l = 0; l < noise_.size(); ++l) {
          noise_[l] = detector.point_noise()[l] * model.access_points()[l].noise_variance / energy;
        }
        from.observe(model, g, n, p, channel_, noise_);
      }
    }
    if (from.end_slot()) configure(from.estimate(model));
  }

  double least_norm_ = 1, most_norm_ = 1;
  const kernels::Variant& variant_;
  kernels::Team team_, alone_{1};
  Slot slot_;
  std::vector<std::unique_ptr<Detector>> detectors_;
  Vector<Complex> channel_;
  Eigen::VectorXd noise_;  ///< At each access point.
};

Receiver::Receiver(const Model& model, const ConstMatrixRef& pilots, const ReceiverOptions& options)
    : implementation_(
          std::make_unique<Implementation>(model, prepare(model, pilots, options), options)) {}

Receiver::Receiver(const Model& model, const pilots::Fourier& pilots,
                   const ReceiverOptions& options)
    : implementation_(
          std::make_unique<Implementation>(model, prepare(model, pilots, options), options)) {}

Receiver::Receiver(const Receiver& other)
    : implementation_(std::make_unique<Implementation>(
          other.model(), Prepared{other.implementation_->pilots, other.implementation_->network},
          other.options())) {
  implementation_->learner = other.implementation_->learner;
}

Receiver::Receiver(Receiver&& other) noexcept = default;
Receiver::~Receiver() = default;

Receiver& Receiver::operator=(Receiver other) noexcept {
  implementation_.swap(other.implementation_);
  return *this;
}

Report Receiver::detect(const ConstMatrixRef& received, const DetectionBuffers<float>& result) {
  return implementation_->detect(received, result);
}

Report Receiver::detect(const ConstMatrixRef& received, const DetectionBuffers<double>& result) {
  return implementation_->detect(received, result);
}

Matrix<Complex> Receiver::known_activity(const ConstMatrixRef& received, const Vector<bool>& active,
                                         const Vector<Index>& choice) {
  return implementation_->known_activity(received, active, choice);
}

void Receiver::update(const Model& model) {
  check_same_sizes(implementation_->model, model);
  check_support(model, implementation_->options);
  implementation_->restart(model);
}

const Model& Receiver::model() const { return implementation_->model; }

const ReceiverOptions& Receiver::options() const { return implementation_->options; }

void Receiver::copy_pilots(Complex* transposed) const {
  implementation_->pilots.restore(transposed);
}

Vector<double> Receiver::learning_state() const {
  return implementation_->learner ? implementation_->learner->state() : Vector<double>();
}

void Receiver::restore_learning_state(const Vector<double>& state) {
  if (implementation_->learner) implementation_->learner->restore(state);
}

}  // namespace grantfree
