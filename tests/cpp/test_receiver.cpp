#include <cstdlib>
#include <limits>
#include <stdexcept>
#include <thread>

#include "check.hpp"
#include "grantfree/instruction_set.hpp"
#include "grantfree/prediction.hpp"
#include "uplink.hpp"

using namespace grantfree;

namespace {

double nmse(const Detection& found, const Uplink::Slot& slot) {
  return (found.posterior_mean.cast<Complex>() - slot.signal).squaredNorm() /
         slot.signal.squaredNorm();
}

double mean_nmse(Receiver& receiver, Uplink uplink) {
  double error = 0, energy = 0;
  Detection found;
  for (int i = 0; i < 10; ++i) {
    const Uplink::Slot slot = uplink.draw();
    receiver.detect(slot.received, found);
    error += nmse(found, slot) * slot.signal.squaredNorm();
    energy += slot.signal.squaredNorm();
  }
  return error / energy;
}

void every_option_finds_the_active_devices(Uplink uplink) {
  const Uplink::Slot slot = uplink.draw();
  for (const ReceiverOptions& options : all_options()) {
    if (options.per_group) continue;
    Receiver receiver(uplink.model, uplink.pilots, options);
    Detection found;
    receiver.detect(slot.received, found);
    const double bound =
        (receiver.known_activity(slot.received, slot.active, slot.choice) - slot.signal)
            .squaredNorm() /
        slot.signal.squaredNorm();
    CHECK(found.converged);
    CHECK(found.active == slot.active);
    CHECK(found.choice.cwiseProduct(slot.active.cast<Index>()) == slot.choice);
    CHECK(nmse(found, slot) < 1.05 * bound);
    const double stated = found.error_variance.dot(slot.active.cast<double>());
    const double error = (found.channels.cast<Complex>() - slot.signal).squaredNorm();
    CHECK(std::abs(stated * uplink.model.antennas() / error - 1) < 0.2);
  }
}

Uplink widened(Uplink uplink, const Signature& signature) {
  uplink.widen(signature);
  return uplink;
}

void lists_agree_with_the_dense_arrays(Uplink uplink) {
  const Index width = uplink.model.columns(), antennas = uplink.model.antennas();
  for (const ReceiverOptions& options : all_options()) {
    Receiver receiver(uplink.model, uplink.pilots, options);
    DoubleDetection dense, sparse;
    sparse.dense = false;
    for (int i = 0; i < 2; ++i) {
      const Uplink::Slot slot = uplink.draw();
      receiver.detect(slot.received, dense);
      receiver.detect(slot.received, sparse);
      CHECK(sparse.channels.size() == 0 && sparse.posterior_mean.size() == 0);
      CHECK(sparse.llr == dense.llr && sparse.error_variance == dense.error_variance);
      CHECK(sparse.devices() == dense.devices());
      CHECK(sparse.active_channels() == dense.active_channels());
      CHECK(sparse.active_channels().rows() == dense.active.count() * width);
      CHECK(dense.active.any());
      for (Index n = 0, k = 0; n < dense.active.size(); ++n) {
        const auto own = dense.channels.middleRows(n * width, width);
        if (!dense.active[n]) {
          CHECK(own.isZero(0));
          continue;
        }
        CHECK(sparse.devices().at(k) == n);
        CHECK(sparse.active_channels().middleRows(k++ * width, width) == own);
      }

      // In the caller's memory, two slots go into one list, with all that have a posterior mean.
      ChannelList<double> list;
      list.plausible = true;
      DetectionBuffers<double> buffers{
          sparse.active.data(),  sparse.llr.data(), sparse.probability.data(), nullptr, nullptr,
          sparse.activity.data()};
      buffers.list = &list;
      receiver.detect(slot.received, buffers);
      const size_t first = list.devices.size();
      receiver.detect(slot.received, buffers);
      CHECK(list.devices.size() == 2 * first);
      CHECK(list.values.size() == 2 * first * width * antennas);
      Matrix<Complex> mean = Matrix<Complex>::Zero(dense.posterior_mean.rows(), antennas);
      for (size_t k = first; k < list.devices.size(); ++k) {
        const Index n = list.devices[k];
        mean.middleRows(n * width, width) =
            sparse.probability[n] *
            Matrix<Complex>::Map(&list.values[k * width * antennas], width, antennas);
      }
      CHECK(mean.isApprox(dense.posterior_mean, 1e-14));
    }
  }
}

void per_group_follows_its_prediction(const Uplink& uplink) {
  PredictionOptions apart;
  apart.per_group = true;
  Receiver receiver(uplink.model, uplink.pilots, all_options().back());
  CHECK(std::abs(mean_nmse(receiver, uplink) / predict(uplink.model, apart).nmse - 1) < 0.1);
}

void any_layout_gives_the_same_result() {
  Uplink uplink(101, 37, 5, 0.05);
  const Eigen::MatrixXcf column_major = uplink.draw().received.cast<std::complex<float>>();
  const Matrix<Complex> row_major = column_major.cast<Complex>();
  Matrix<Complex> wider = Matrix<Complex>::Zero(40, 9);
  wider.block(2, 3, 37, 5) = row_major;

  Receiver receiver(uplink.model, uplink.pilots);
  Detection expected, found;
  receiver.detect(row_major, expected);
  for (const ConstMatrixRef& view :
       {ConstMatrixRef(column_major), ConstMatrixRef(wider.block(2, 3, 37, 5)),
        ConstMatrixRef(row_major.data(), 37, 5)}) {
    receiver.detect(view, found);
    CHECK(found.llr == expected.llr && found.channels == expected.channels);
  }
}

void copies_work_in_parallel() {
  Uplink uplink(300, 60, 8, 0.05, 3);
  const Uplink::Slot slot = uplink.draw();
  Receiver receiver(uplink.model, uplink.pilots);
  Detection expected;
  receiver.detect(slot.received, expected);
  std::vector<std::thread> threads;
  threads.reserve(3);
  for (int i = 0; i < 3; ++i) {
    threads.emplace_back([&, copy = receiver]() mutable {
      Detection found;
      copy.detect(slot.received, found);
      CHECK(found.llr == expected.llr);
    });
  }
  for (std::thread& thread : threads) thread.join();
}

void learning_over_slots_runs() {
  Uplink uplink(100, 40, 6, 0.1, 2);
  ReceiverOptions options;
  options.learn = {true, true, true, true};
  Receiver receiver(Model({Group(50, 0.1, 300), Group(50, 0.1, 300)}, 6, 40), uplink.pilots,
                    options);
  Detection found;
  for (int i = 0; i < 20; ++i) receiver.detect(uplink.draw().received, found);
  const Matrix<Complex>&learnt = receiver.model().groups()[0].covariance,
        &truth = uplink.model.groups()[0].covariance;
  CHECK(learnt.cwiseProduct(truth.conjugate()).sum().real() > 0.95 * learnt.norm() * truth.norm());
}

void the_floating_point_state_is_restored() {
  Uplink uplink(100, 40, 4, 0.05);
  const Uplink::Slot slot = uplink.draw();
  Receiver receiver(uplink.model, uplink.pilots);
  Detection found;
  receiver.detect(slot.received, found);
  volatile double tiny = std::numeric_limits<double>::min();
  tiny = tiny / 4;
  CHECK(tiny * 4 == std::numeric_limits<double>::min());
}

void misuse_throws_and_leaves_the_receiver_usable() {
  Uplink uplink(100, 40, 4, 0.05);
  const Uplink::Slot slot = uplink.draw();
  Receiver receiver(uplink.model, uplink.pilots);
  Detection found;
  bool threw = false;
  try {
    receiver.detect(slot.received.transpose(), found);
  } catch (const std::invalid_argument& error) {
    threw = std::string(error.what()).find("transposed") != std::string::npos;
  }
  CHECK(threw);
  receiver.detect(slot.received, found);
  CHECK(found.active == slot.active);
}

}  // namespace

int main() {
  for (const std::string& name : instruction_sets()) {
    setenv("GRANTFREE_ISA", name.c_str(), 1);
    CHECK(instruction_set() == name);
    every_option_finds_the_active_devices({403, 71, 33, 0.04});
    every_option_finds_the_active_devices({201, 67, 3, 0.04});
    every_option_finds_the_active_devices({201, 45, 12, 0.05, 5});
    every_option_finds_the_active_devices(widened({61, 43, 17, 0.08}, {3}));
    every_option_finds_the_active_devices(widened({61, 53, 9, 0.08}, {1, {0.7, 0.2, 0.1}}));
    every_option_finds_the_active_devices(widened({41, 45, 12, 0.1, 5}, {2, {0.7, 0.3}}));
  }
  lists_agree_with_the_dense_arrays({60, 30, 4, 0.15});
  lists_agree_with_the_dense_arrays(widened({40, 40, 4, 0.15, 2}, {2, {0.7, 0.3}}));
  per_group_follows_its_prediction({1001, 301, 12, 0.1, 5});
  any_layout_gives_the_same_result();
  copies_work_in_parallel();
  learning_over_slots_runs();
  the_floating_point_state_is_restored();
  misuse_throws_and_leaves_the_receiver_usable();
}
