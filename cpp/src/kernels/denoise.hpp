#pragma once

#include "kernels/simd.hpp"

// Part of variant.cpp: the work done per device.

namespace grantfree::kernels {
namespace {

template <class Real>
void mix(const Mixture<Real>& mixture) {
  using V = Vec<Real>;
  const Mixture<Real> m = mixture;  // A copy, which the stores cannot alias.
  for (Size i = 0; i < m.rows; ++i) {
    const Real a_weight = m.a_weight ? m.a_weight[i] : 1, b_weight = m.b.data ? m.b_weight[i] : 0;
    const Real *a = row(m.a, i), *b = row(m.b, i);
    Real* out = row(m.out, i);
    V energy{};
    for (Size k = 0; k < 2 * m.width; k += lanes<Real>) {
      V value = a_weight == 0 ? V{} : a_weight * load(a + k);
      if (b_weight != 0) value += b_weight * load(b + k);
      if (out) store(out + k, value);
      energy += value * value;
    }
    if (m.energy) m.energy[i] = total(energy);
  }
}

template <class Real>
struct Gaussian {
  Vec<Real> variance, log_determinant;

  GRANTFREE_INLINE Gaussian(Vec<Real> gain, Vec<Real> precision)
      : variance(gain / (1 + gain * precision)),
        log_determinant(Elementary<Real>::log1p(gain * precision)) {}
};

template <class Real>
void evidence(const Evidence<Real>& e) {
  for (Size i = 0; i < e.count; i += lanes<Real>) {
    const Gaussian<Real> mode(load(e.gain + i), load(e.precision + i));
    store(e.variance + i, mode.variance);
    store(e.llr + i, mode.variance * load(e.energy + i) - e.modes * mode.log_determinant);
  }
}

template <class Real>
void mode_evidence(const ModeEvidence<Real>& evidence) {
  using V = Vec<Real>;
  const ModeEvidence<Real> e = evidence;
  for (Size i = 0; i < e.count; ++i) {
    Real *z = row(e.z, i), *variance = row(e.variance, i);
    V llr{}, whitened_variance{}, whitened_energy{};
    // Each mode fills two lanes, hence the halves.
    for (Size k = 0; k < 2 * e.modes; k += lanes<Real>) {
      const V precision = load(e.precision + k), output = load(z + k);
      const Gaussian<Real> mode(V{} + e.gain[i], precision);
      const V mean = mode.variance * output;
      llr += mean * output - Real(0.5) * mode.log_determinant;
      whitened_variance += Real(0.5) * precision * mode.variance;
      whitened_energy += precision * mean * mean;
      store(z + k, mean);
      store(variance + k, mode.variance);
    }
    e.llr[i] = total(llr);
    e.whitened_variance[i] = total(whitened_variance);
    e.whitened_energy[i] = total(whitened_energy);
  }
}

template <class Real>
void posterior(Size count, const Real* llr, const Real* log_odds, Real* probability) {
  for (Size i = 0; i < count; i += lanes<Real>) {
    store(probability + i, Elementary<Real>::sigmoid(load(llr + i) + load(log_odds + i)));
  }
}

}  // namespace
}  // namespace grantfree::kernels
