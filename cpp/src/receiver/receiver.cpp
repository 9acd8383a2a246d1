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

double dynamic_range(const Model& model, const Pilots& pilots) {
  return model.distributed() ? Network::peak(model, pilots)
                             : Prior(model, pilots, 1).dynamic_range(pilots.length());
}

Pilots prepare(const Model& model, const ConstMatrixRef& pilots, const ReceiverOptions& options) {
  check_options(model, options);
  check_pilots(model, pilots);
  if (options.precision == Precision::float32) {
    Pilots single(pilots, true);
    if (dynamic_range(model, single) < tuning::single_range) return single;
  }
  return {pilots, false};
}

}  // namespace

class Receiver::Implementation {
 public:
  Implementation(const Model& model, Pilots pilots, ReceiverOptions options)
      : model(model),
        pilots(std::move(pilots)),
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
    if (detectors_.size() == 1) {
      detectors_[0]->detect(slot_, budget, unit, result);
    } else {
      team_.run([&](size_t thread) {
        for (size_t i = thread; i < detectors_.size(); i += team_.size()) {
          detectors_[i]->detect(slot_, budget, unit, result);
        }
      });
    }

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
    if (learner) learn(*learner, result);
    return report;
  }

  Matrix<Complex> known_activity(const ConstMatrixRef& received, const Vector<bool>& active) {
    require(active.size() == model.devices(), "active has ", active.size(),
            " values; expected one for each of ", model.devices(), " devices");
    const kernels::FlushDenormals flush;
    load(received);
    return estimate_known({pilots, options, variant_, team_}, model, slot_, active);
  }

  Model model;
  Pilots pilots;
  const ReceiverOptions options;
  std::optional<Learner> learner;

 private:
  /// Changes nothing if it throws.
  void configure(const Model& replacement) {
    auto network = network_;
    if (replacement.distributed() && !(network && network->serves(replacement))) {
      network = std::make_shared<const Network>(replacement, pilots, options.screening);
    }
    const Prior prior(replacement, pilots,
                      options.learn.noise_variance ? tuning::learning_headroom : 1, network);
    const bool widen =
        pilots.single() && prior.dynamic_range(pilots.length()) >= tuning::single_range;
    const bool split = options.per_group && prior.groups() > 1;
    if (detectors_.empty() || split || widen || !detectors_[0]->update(prior)) {
      const Pilots next = widen ? pilots.widened() : pilots;
      std::vector<std::unique_ptr<Detector>> detectors;
      for (const Subspace& subspace :
           split ? split_by_group(prior, pilots.length()) : std::vector{Subspace{prior}}) {
        const Pilots own = next.slice(subspace.first_device, subspace.prior.devices());
        detectors.push_back(std::make_unique<Detector>(
            Context{own, options, variant_, split ? alone_ : team_}, subspace));
      }
      detectors_ = std::move(detectors);
      pilots = next;
    }
    model = replacement;
    network_ = std::move(network);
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
  void learn(Learner& from, const DetectionBuffers<Real>& result) {
    const Index antennas = model.antennas();
    for (Index g = 0; g < std::ssize(model.groups()); ++g) {
      const Detector& detector = *detectors_[detectors_.size() == 1 ? 0 : g];
      if (detector.report().status == Status::diverged) continue;
      for (Index n = model.first_device(g); n < model.first_device(g + 1); ++n) {
        const double p = result.probability[n];
        if (p < tuning::least_probability) continue;
        for (Index m = 0; m < antennas; ++m) {
          channel_[m] = Complex(result.posterior_mean[n * antennas + m]) / p;
        }
        const double energy = std::pow(pilots.norm(n), 2);
        if (!network_) {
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

  const double least_norm_ = pilots.norms().minCoeff(), most_norm_ = pilots.norms().maxCoeff();
  const kernels::Variant& variant_;
  kernels::Team team_, alone_{1};
  Slot slot_;
  std::vector<std::unique_ptr<Detector>> detectors_;
  std::shared_ptr<const Network> network_;
  Vector<Complex> channel_;
  Eigen::VectorXd noise_;  ///< At each access point.
};

Receiver::Receiver(const Model& model, const ConstMatrixRef& pilots, const ReceiverOptions& options)
    : implementation_(
          std::make_unique<Implementation>(model, prepare(model, pilots, options), options)) {}

Receiver::Receiver(const Receiver& other)
    : implementation_(std::make_unique<Implementation>(other.model(), other.implementation_->pilots,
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

Matrix<Complex> Receiver::known_activity(const ConstMatrixRef& received,
                                         const Vector<bool>& active) {
  return implementation_->known_activity(received, active);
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
