// A system simulator with a thread per cell. In each slot, a base station detects its active
// devices and combines their data with the estimated channels. Beside that runs `predict`, the link
// abstraction that a larger simulator would use in place of the receiver.

#include <algorithm>
#include <cstdio>
#include <future>
#include <grantfree/grantfree.hpp>
#include <random>
#include <vector>

namespace gf = grantfree;
using gf::Index;

constexpr Index devices = 1000, antennas = 16, pilot_length = 128, slots = 200;

struct Totals {
  double error = 0, energy = 0, predicted_error = 0, rate = 0;
  long active = 0, missed = 0;
};

class Cell {
 public:
  Cell(double snr_db, unsigned seed)
      : random_(seed),
        gain_(std::pow(10, snr_db / 10)),
        pilots_(normal(pilot_length, devices).colwise().normalized()),
        receiver_(model(0.02), pilots_) {}

  Totals run() {
    double activity = 0, predicted_nmse = 0;
    for (Index slot = 0; slot < slots; ++slot) {
      if (slot % 50 == 0) {  // The load rises; the pilots stay set up.
        activity = 0.02 + 0.01 * double(slot) / 50;
        receiver_.update(model(activity));
        predicted_nmse = gf::predict(receiver_.model()).nmse;
      }
      transmit(activity);
      receiver_.detect(received_, found_);
      totals_.error += (found_.posterior_mean - signal_).squaredNorm();
      totals_.energy += signal_.squaredNorm();
      totals_.predicted_error += predicted_nmse * signal_.squaredNorm();
      combine();
    }
    return totals_;
  }

 private:
  gf::Model model(double activity) const {
    return {{gf::Group(devices, activity, gain_)}, antennas, pilot_length};
  }

  Eigen::MatrixXcf normal(Index rows, Index columns) {
    std::normal_distribution<float> part(0, std::sqrt(0.5F));
    Eigen::MatrixXcf matrix(rows, columns);
    std::generate_n(matrix.data(), matrix.size(),
                    [&] { return std::complex{part(random_), part(random_)}; });
    return matrix;
  }

  void transmit(double activity) {
    signal_.setZero(devices, antennas);
    received_ = normal(pilot_length, antennas);
    active_.clear();
    for (Index n = 0; n < devices; ++n) {
      if (!std::bernoulli_distribution(activity)(random_)) continue;
      active_.push_back(n);
      signal_.row(n) = float(std::sqrt(gain_)) * normal(1, antennas);
      received_ += pilots_.col(n) * signal_.row(n);
    }
  }

  /// Maximum-ratio combining. A data symbol has the energy of one pilot symbol.
  void combine() {
    for (const Index n : active_) {
      ++totals_.active;
      if (!found_.active[n]) {
        ++totals_.missed;
        continue;
      }
      const auto combiner = found_.channels.row(n);
      double interference = pilot_length * combiner.squaredNorm();
      for (const Index other : active_) {
        if (other != n) interference += std::norm(combiner.dot(signal_.row(other)));
      }
      totals_.rate += std::log2(1 + std::norm(combiner.dot(signal_.row(n))) / interference);
    }
  }

  std::mt19937 random_;
  double gain_;
  Eigen::MatrixXcf pilots_, signal_, received_;
  std::vector<Index> active_;
  gf::Receiver receiver_;
  gf::Detection found_;
  Totals totals_;
};

int main() {
  const std::vector<double> snrs_db{5, 10, 20};
  std::vector<std::future<Totals>> cells;
  for (const double snr_db : snrs_db) {
    cells.push_back(std::async(std::launch::async,
                               [snr_db, seed = cells.size()] { return Cell(snr_db, seed).run(); }));
  }
  std::printf("SNR dB  missed  NMSE dB  predicted  bit/symbol\n");
  for (size_t i = 0; i < cells.size(); ++i) {
    const Totals totals = cells[i].get();
    std::printf("%6.0f  %6.4f  %7.2f  %9.2f  %10.1f\n", snrs_db[i],
                double(totals.missed) / double(totals.active),
                10 * std::log10(totals.error / totals.energy),
                10 * std::log10(totals.predicted_error / totals.energy), totals.rate / slots);
  }
}
