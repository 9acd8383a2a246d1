#pragma once

#include <memory>
#include <vector>

#include "grantfree/types.hpp"

namespace grantfree {

/// A real sum of terms Re(a exp(2 pi i lag n / size)), evaluated at every n below `size` by a fast
/// Fourier transform in single precision. Any size will do.
class TrigonometricSum {
 public:
  explicit TrigonometricSum(Index size);
  ~TrigonometricSum();

  /// For -size < lag < size.
  void add(Index lag, std::complex<float> a) {
    if (lag < 0) lag += size_;
    const bool mirrored = 2 * lag > size_;
    terms_[mirrored ? size_ - lag : lag] += mirrored ? std::conj(a) : a;
  }
  /// Writes the values, and starts again without terms.
  void evaluate(float* values);

 private:
  struct Transform;

  Index size_;
  std::vector<std::complex<float>> terms_;  ///< For the lags up to size / 2.
  std::unique_ptr<Transform> transform_;
};

}  // namespace grantfree
