#pragma once

#include "kernels/simd.hpp"

// Part of variant.cpp: the work done per device.

namespace grantfree::kernels {
namespace {

/// `Short` rows are one vector long; with them and without `Second`, the loop has no branches.
template <class Real, bool Short, bool Second>
void mix_rows(const Mixture<Real> m) {
  using V = Vec<Real>;
  for (Size i = 0; i < m.a.height; ++i) {
    const V a_weight = V{} + (m.a_weight ? m.a_weight[i] : 1),
            b_weight = V{} + (Second ? m.b_weight[i] : 0);
    const Real *a = row(m.a, i), *b = Second ? row(m.b, i) : nullptr;
    Real* out = row(m.out, i);
    V energy{};
    for (Size k = 0; k < (Short ? 1 : 2 * m.a.width); k += lanes<Real>) {
      V value = a_weight == 0 ? V{} : a_weight * load(a + k);
      if (Second) value += b_weight == 0 ? V{} : b_weight * load(b + k);
      if (m.out.data) store(out + k, value);
      energy += value * value;
    }
    if (m.energy) m.energy[i] = total(energy);
  }
}

template <class Real>
void mix(const Mixture<Real>& m) {
  assert(!m.b.data || has_shape(m.b, m.a.height, m.a.width));
  assert(!m.out.data || has_shape(m.out, m.a.height, m.a.width));
  if (vectors_in<Real>(m.a.width) == 1) {
    (m.b.data ? mix_rows<Real, true, true> : mix_rows<Real, true, false>)(m);
  } else {
    (m.b.data ? mix_rows<Real, false, true> : mix_rows<Real, false, false>)(m);
  }
}

template <class Real>
double inner(Size count, const Real* a, const Real* b) {
  // Partial sums in double precision keep long arrays accurate.
  constexpr Size block = block_bytes / sizeof(Real), run = 64 * block;
  constexpr int vectors = block / lanes<Real>;
  double sum = 0;
  for (Size first = 0; first < count; first += run) {
    Vec<Real> parts[vectors]{};
    for (Size k = first; k < least(count, first + run); k += block) {
      unroll<vectors>([&](int i) {
        parts[i] += load(a + k + i * lanes<Real>) * load(b + k + i * lanes<Real>);
      });
    }
    unroll<vectors>([&](int i) { sum += total(parts[i]); });
  }
  return sum;
}

template <class Real, int Count = 3>
void combine(Size count, const Term<Real>* given, Size term_count, Real* out) {
  if constexpr (Count > 1) {
    if (term_count < Count) return combine<Real, Count - 1>(count, given, term_count, out);
  }
  Term<Real> terms[Count];
  unroll<Count>([&](int i) { terms[i] = given[i]; });
  for (Size k = 0; k < count; k += lanes<Real>) {
    Vec<Real> sum{};
    unroll<Count>([&](int i) { sum += terms[i].weight * load(terms[i].values + k); });
    store(out + k, sum);
  }
}

template <class Real>
struct Gaussian {
  Vec<Real> variance, wiener, log_determinant;

  GRANTFREE_INLINE Gaussian(Vec<Real> gain, Vec<Real> precision)
      : variance(gain / (1 + gain * precision)),
        wiener(precision * variance),
        log_determinant(Elementary<Real>::log1p(gain * precision)) {}
};

template <class Real>
void evidence(const Evidence<Real>& e) {
  for (Size i = 0; i < e.count; i += lanes<Real>) {
    const Vec<Real> precision = load(e.precision + i), energy = load(e.energy + i);
    const Gaussian<Real> mode(load(e.gain + i), precision);
    store(e.variance + i, mode.variance);
    store(e.llr + i, mode.variance * energy - e.modes * mode.log_determinant);
    store(e.whitened_variance + i, e.modes * mode.wiener);
    store(e.whitened_energy + i, mode.wiener * (mode.variance * energy));
  }
}

template <class Real>
void mode_evidence(const ModeEvidence<Real>& evidence) {
  using V = Vec<Real>;
  const ModeEvidence<Real> e = evidence;
  assert(has_shape(e.variance, e.z.height, e.z.width));
  for (Size i = 0; i < e.z.height; ++i) {
    Real *z = row(e.z, i), *variance = row(e.variance, i);
    V llr{}, whitened_variance{}, whitened_energy{};
    // Each mode fills two lanes, hence the halves.
    for (Size k = 0; k < 2 * e.z.width; k += lanes<Real>) {
      const V precision = load(e.precision + k), output = load(z + k);
      const Gaussian<Real> mode(V{} + e.gain[i], precision);
      const V mean = mode.variance * output;
      llr += mean * output - Real(0.5) * mode.log_determinant;
      whitened_variance += Real(0.5) * mode.wiener;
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
