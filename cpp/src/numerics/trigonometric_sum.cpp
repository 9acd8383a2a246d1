#include "numerics/trigonometric_sum.hpp"

#include <algorithm>
#include <numbers>
#include <unsupported/Eigen/FFT>

namespace grantfree {
namespace {

using Value = std::complex<float>;

/// The transform takes p steps for each value and each prime factor p, so up to these it is faster
/// than a detour over another size.
bool smooth(Index size, std::initializer_list<Index> primes = {2, 3, 5, 7, 11, 13, 17, 19, 23}) {
  for (const Index prime : primes) {
    while (size % prime == 0) size /= prime;
  }
  return size == 1;
}

}  // namespace

/// For an awkward size, Bluestein's identity 2 lag n = lag^2 + n^2 - (n - lag)^2 turns the sum into
/// a convolution with a chirp, which may have any length.
struct TrigonometricSum::Transform {
  Eigen::FFT<float> fft{
      {}, Eigen::FFT<float>::Flag(Eigen::FFT<float>::Unscaled | Eigen::FFT<float>::HalfSpectrum)};
  std::vector<Value> chirp, kernel, signal, spectrum;
};

TrigonometricSum::TrigonometricSum(Index size)
    : size_(size), terms_(size / 2 + 1), transform_(std::make_unique<Transform>()) {
  if (smooth(size)) return;
  auto& [fft, chirp, kernel, signal, spectrum] = *transform_;
  Index length = size + std::ssize(terms_);
  while (!smooth(length, {2, 3, 5})) ++length;
  chirp.resize(size);
  kernel = signal = spectrum = std::vector<Value>(length);
  for (Index n = 0; n < size; ++n) {
    chirp[n] = Value(std::polar(1.0, std::numbers::pi * double(n * n % (2 * size)) / double(size)));
    signal[n] = std::conj(chirp[n]) / float(length);
    if (n > 0 && n < std::ssize(terms_)) signal[length - n] = signal[n];
  }
  fft.fwd(kernel.data(), signal.data(), length);
}

TrigonometricSum::~TrigonometricSum() = default;

void TrigonometricSum::evaluate(float* values) {
  auto& [fft, chirp, kernel, signal, spectrum] = *transform_;
  const auto array = [](std::vector<Value>& of) {
    return Eigen::ArrayXcf::Map(of.data(), std::ssize(of));
  };
  const Index lags = std::ssize(terms_);
  if (chirp.empty()) {
    // The transform adds the conjugate of each term, unless that has the same lag.
    array(terms_).segment(1, (size_ - 1) / 2) *= 0.5F;
    fft.inv(values, terms_.data(), size_);
  } else {
    array(signal).setZero().head(lags) = array(terms_) * array(chirp).head(lags);
    fft.fwd(spectrum.data(), signal.data(), std::ssize(signal));
    array(spectrum) *= array(kernel);
    fft.inv(signal.data(), spectrum.data(), std::ssize(signal));
    Eigen::ArrayXf::Map(values, size_) = (array(signal).head(size_) * array(chirp)).real();
  }
  std::ranges::fill(terms_, 0);
}

}  // namespace grantfree
