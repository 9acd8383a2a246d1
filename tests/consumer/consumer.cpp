// Prints results bit for bit. The inputs are small multiples of powers of two, so that they are the
// same under any compiler flags.

#include <cstdio>
#include <grantfree/grantfree.hpp>
#include <random>
#include <stdexcept>

using namespace grantfree;

int main() {
  std::minstd_rand random;
  const auto signs = [&](Index rows, Index columns) {
    Eigen::MatrixXcd matrix(rows, columns);
    for (Index i = 0; i < rows * columns; ++i) {
      matrix(i / columns, i % columns) = {random() & 64 ? 1.0 : -1.0, random() & 64 ? 1.0 : -1.0};
    }
    return matrix;
  };
  const Eigen::MatrixXcd factor = signs(8, 3), pilots = signs(32, 120) / 8;
  Eigen::MatrixXcd received = signs(32, 8) / 2;
  received += 8 * pilots.col(5) * signs(1, 8);
  received += 4 * pilots.col(77) * (factor * signs(3, 1)).transpose();
  const Model model({Group(60, 0.05, 100), Group(60, 0.05, 30, factor * factor.adjoint())}, 8, 32);

  for (const Algorithm algorithm : {Algorithm::amp, Algorithm::ep, Algorithm::covariance_ml}) {
    ReceiverOptions options;
    options.algorithm = algorithm;
    Receiver receiver(model, pilots, options);
    Detection found;
    receiver.detect(received, found);
    if (found.active.count() != 2 || !found.active[5] || !found.active[77]) return 1;
    const Matrix<Complex> bound = receiver.known_activity(received, found.active);
    std::printf("%a %a %a\n", found.llr[5], found.channels(77, 3).real(), bound(5, 1).imag());
  }
  const Prediction prediction = predict(model);
  std::printf("%s %a %a\n", instruction_set().c_str(), prediction.nmse,
              prediction.groups[1].channel_error()(0, 0).real());

  // Exceptions must arrive even if the library has a C++ runtime of its own.
  try {
    const Receiver mismatched(model, factor);
    return 1;
  } catch (const std::invalid_argument& error) {
    std::puts(error.what());
  }
}
