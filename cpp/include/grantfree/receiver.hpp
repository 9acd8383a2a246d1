#pragma once

#include <memory>

#include "grantfree/detection.hpp"
#include "grantfree/matrix_ref.hpp"
#include "grantfree/model.hpp"
#include "grantfree/pilots.hpp"
#include "grantfree/receiver_options.hpp"

namespace grantfree {

/// Finds the active devices in a pilot block and estimates their channels. One object per thread;
/// copies share the pilots. Misuse throws std::invalid_argument, and outcomes are in the Report.
class GRANTFREE_API Receiver {
 public:
  /// `pilots` is pilot_length x devices; its columns may have any non-zero norm. With choices
  /// or paths, each device has its columns side by side.
  Receiver(const Model& model, const ConstMatrixRef& pilots, const ReceiverOptions& options = {});
  /// For a model without choices or paths. With more than a few thousand devices, each slot
  /// allocates memory for the pilots of its plausible ones.
  Receiver(const Model& model, const pilots::Fourier& pilots, const ReceiverOptions& options = {});
  Receiver(const Receiver& other);
  Receiver(Receiver&& other) noexcept;
  Receiver& operator=(Receiver other) noexcept;
  ~Receiver();

  /// `received` is pilot_length x antennas. Allocates nothing once `result` has been used, except
  /// in the slots where learnt gains or covariances take effect, and in those with more detections
  /// than ever before if the result is not `dense`.
  template <class Real>
  void detect(const ConstMatrixRef& received, BasicDetection<Real>& result) {
    const Index devices = model().devices(), antennas = result.antennas_ = model().antennas();
    const Index rows = result.dense ? devices * model().columns() : 0;
    result.active.resize(devices);
    result.llr.resize(devices);
    result.probability.resize(devices);
    result.channels.resize(rows, antennas);
    result.posterior_mean.resize(rows, antennas);
    result.activity.resize(static_cast<Index>(model().groups().size()));
    result.error_variance.resize(devices);
    result.choice.resize(devices);
    result.choice_probability.resize(devices);
    ChannelList<Real>& list = result.detected_;
    list.devices.clear();
    list.devices.reserve(rows);
    list.values.clear();
    list.values.reserve(rows * antennas);
    static_cast<Report&>(result) = detect(
        received,
        DetectionBuffers<Real>{result.active.data(), result.llr.data(), result.probability.data(),
                               result.dense ? result.channels.data() : nullptr,
                               result.dense ? result.posterior_mean.data() : nullptr,
                               result.activity.data(), result.error_variance.data(),
                               result.choice.data(), result.choice_probability.data(), &list});
  }
  Report detect(const ConstMatrixRef& received, const DetectionBuffers<float>& result);
  Report detect(const ConstMatrixRef& received, const DetectionBuffers<double>& result);

  /// The MMSE estimate, devices x antennas, given who is active: the bound on any receiver. A
  /// model with choices needs each device's too.
  Matrix<Complex> known_activity(const ConstMatrixRef& received, const Vector<bool>& active,
                                 const Vector<Index>& choice = {});

  /// Goes on with another model of the same sizes, without repeating the set-up of the pilots.
  /// If only activities change, as in `model().with_activity(...)`, nearly all the rest stays too.
  void update(const Model& model);

  /// The model in use, with any gains and covariances learnt so far.
  const Model& model() const;
  const ReceiverOptions& options() const;

  /// Writes the pilots as stored, devices x pilot_length in row-major order: their transpose.
  void copy_pilots(Complex* transposed) const;

  /// The running sums behind learnt gains and covariances. With the model, the pilots and the
  /// options, this is the whole state.
  Vector<double> learning_state() const;
  void restore_learning_state(const Vector<double>& state);

 private:
  class Implementation;
  std::unique_ptr<Implementation> implementation_;
};

}  // namespace grantfree
