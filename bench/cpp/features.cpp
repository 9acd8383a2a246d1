// The C++ half of bench/features.py, on the arrays that it leaves in the working folder.
// Prints a feature's name, its median and 99th-percentile seconds, and the MiB it added, per line.

#include <malloc.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <fstream>
#include <functional>
#include <grantfree/grantfree.hpp>
#include <string>
#include <vector>

using namespace grantfree;

namespace {

double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

double peak_megabytes() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") continue;
  status >> word;
  return std::stod(word) / 1024;
}

/// `prepare` returns the call to time; its memory counts, but not its time.
void measure(const char* name, const std::function<std::function<void()>()>& prepare) {
  malloc_trim(0);
  std::ofstream("/proc/self/clear_refs") << 5;
  const double before = peak_megabytes();
  const auto call = prepare();
  std::vector<double> seconds;
  for (const double end = now() + 0.4;
       seconds.empty() || (now() < end && seconds.size() < 10'000);) {
    const double start = now();
    call();
    seconds.push_back(now() - start);
  }
  std::sort(seconds.begin(), seconds.end());
  std::printf("%s\t%g\t%g\t%g\n", name, seconds[seconds.size() / 2],
              seconds[seconds.size() * 99 / 100], peak_megabytes() - before);
}

void measure_call(const char* name, const std::function<void()>& call) {
  measure(name, [&] { return call; });
}

template <class Scalar>
Matrix<Scalar> read(const std::string& path, Index rows, Index columns) {
  Matrix<Scalar> matrix(rows, columns);
  std::ifstream file(path, std::ios::binary);
  file.exceptions(std::ios::failbit);
  file.read(reinterpret_cast<char*>(matrix.data()), matrix.size() * sizeof(Scalar));
  return matrix;
}

/// Single-precision operations a second in chains of multiply-adds that never leave the registers.
double peak_flops() {
  constexpr int bytes = __BIGGEST_ALIGNMENT__, chains = 12, steps = 20'000'000;
  using Vec = float __attribute__((vector_size(bytes)));
  volatile float seed = 0.5F;
  const Vec half = Vec{} + seed;
  Vec sums[chains];
  for (Vec& sum : sums) sum = Vec{} + seed;
  const double start = now();
  for (int step = 0; step < steps; ++step) {
#pragma GCC unroll 12
    for (Vec& sum : sums) sum = sum * half + half;
  }
#pragma GCC unroll 12
  for (const Vec& sum : sums) seed = sum[0];
  return 2.0 * steps * chains * (bytes / sizeof(float)) / (now() - start);
}

}  // namespace

int main(int, char** arguments) {
  const Index devices = std::stol(arguments[1]), length = std::stol(arguments[2]);
  const Index antennas = std::stol(arguments[3]);
  const double activity = std::stod(arguments[4]);
  const auto groups_of = [](const std::string& cell, Index count, double share) {
    return std::vector{
        Group(count, share, Vector<double>(read<double>(cell + "_gain.raw", count, 1)))};
  };
  const std::vector groups = groups_of("cell", devices, activity);
  const auto pilots = read<std::complex<float>>("pilots.raw", length, devices);
  const auto received = read<std::complex<float>>("received.raw", length, antennas);
  const Vector<bool> active = read<bool>("active.raw", devices, 1);
  const Model model(groups, antennas, length);

  measure_call("model", [&] { Model(groups, antennas, length); });
  measure_call("receiver set-up", [&] { Receiver(model, pilots); });
  const auto detect = [&](const char* name, const ReceiverOptions& options) {
    measure(name, [&] {
      return [&, receiver = Receiver(model, pilots, options), found = Detection()]() mutable {
        receiver.detect(received, found);
      };
    });
  };
  for (const Algorithm algorithm :
       {Algorithm::automatic, Algorithm::amp, Algorithm::ep, Algorithm::covariance_ml}) {
    ReceiverOptions options;
    options.algorithm = algorithm;
    detect(name(algorithm), options);
  }
  const auto sparse = [&](const char* name, const Model& cell, const auto& own,
                          const std::string& block) {
    measure(name, [&] {
      Detection found;
      found.dense = false;
      return [receiver = Receiver(cell, own), found,
              y = read<std::complex<float>>(block, length, antennas)]() mutable {
        receiver.detect(y, found);
      };
    });
  };
  detect("dense results", {});
  sparse("sparse results", model, pilots, "received.raw");

  // The cells of `variants` in bench/features.py.
  const auto with = [&](const std::string& cell, const Signature& signature) {
    return model.replace(groups_of(cell, devices / 4, activity), model.access_points(), length,
                         signature);
  };
  const Model columns = with("columns", {2, {0.75, 0.25}});
  sparse("choices and paths", columns,
         read<std::complex<float>>("columns_pilots.raw", length, devices), "columns_received.raw");
  sparse("grid", with("grid", {4, {1}, true}),
         read<std::complex<float>>("grid_pilots.raw", length, devices), "grid_received.raw");
  const Model many(groups_of("fourier", 50 * devices, activity / 100), antennas, length);
  const Vector<Index> rows = read<Index>("fourier_pilots.raw", length, 1);
  const pilots::Fourier fourier{{rows.begin(), rows.end()}, many.devices()};
  sparse("Fourier pilots", many, fourier, "fourier_received.raw");
  measure_call("Fourier set-up", [&] { Receiver(many, fourier); });

  Receiver receiver(model, pilots);
  measure_call("known activity", [&] { receiver.known_activity(received, active); });
  measure_call("update", [&] { receiver.update(model); });

  const Prediction prediction = predict(model);
  const Axis lengths{Parameter::pilot_length,
                     Vector<double>::LinSpaced(50, length / 2.0, 2.0 * length)};
  const Axis powers{Parameter::power, Vector<double>::LinSpaced(50, 0.1, 10)};
  const GeneralizedChiSquare law(Vector<double>::LinSpaced(antennas, 1, 2));
  measure_call("predict", [&] { predict(model); });
  measure_call("predict, columns", [&] { predict(columns); });
  measure_call("missed detection", [&] { prediction.groups[0].missed_detection(); });
  measure_call("state evolution", [&] { state_evolution(model); });
  measure_call("fixed points", [&] { fixed_points(model); });
  measure_call("transitions", [&] { transitions(model); });
  measure_call("phase diagram", [&] { phase_diagram(model, lengths, powers); });
  measure_call("dimension", [&] { dimension(model, Parameter::pilot_length, {1e-2, 1e-2, {}}); });
  measure_call("chi-square tail", [&] { law.logsf(10.0 * antennas); });
  std::printf("peak\t%g\t0\t0\n", peak_flops());
}
