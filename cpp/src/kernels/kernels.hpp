#pragma once

#include <cstddef>
#include <cstdint>

// A debug build asserts that the shapes in each call agree.
//
// The tables through which the receiver reaches code built for one instruction set. This header
// holds data only: an inline function here would be compiled for each set, and merged by the
// linker.

namespace grantfree::kernels {

using Size = std::ptrdiff_t;
using Id = std::int32_t;

/// Rows, and arrays of per-row scalars, are padded to whole blocks of this many bytes. Kernels read
/// and write the padding of a row, which must hold zeros.
inline constexpr Size block_bytes = 64;

/// A height x width complex matrix. Row i starts at data + stride * (index ? index[i] : i).
template <class Real>
struct Rows {
  Real* data = nullptr;
  Size height = 0, width = 0;
  Size stride = 0;
  const Id* index = nullptr;
};

enum class Form { plain, conjugate, transpose, adjoint };
enum class Triangle { none, upper_a, upper_b, upper_c };

/// c = scale * form(a) * b, added to c if `add`.
template <class Real>
struct Product {
  Rows<Real> a{};  ///< Has no index in the transposed forms.
  Form form = Form::plain;
  Rows<Real> b{}, c{};
  Real scale = 1;
  bool add = false;
  /// upper_a: a is zero below its diagonal. upper_b: b[k][j] is zero for k > j + diagonal.
  /// upper_c: c is needed on and above its diagonal.
  Triangle triangle = Triangle::none;
  Size diagonal = 0;
  Size part = 0, parts = 1;  ///< This call computes one share of the columns.
};

/// c[i][j] = sum over k of conj(a[i][k]) b[j][k].
template <class Real>
struct Dots {
  Rows<Real> a{}, b{}, c{};
  bool upper = false;  ///< Whether c is needed only on and above its diagonal.
};

/// to[j][i] = weight[i] * from[i][j]. A null weight means ones.
template <class Real>
struct Transposition {
  Rows<Real> from{};
  const Real* weight = nullptr;
  Rows<Real> to{};
};

/// With gram + shift I = U^H U, `root` becomes U and `inverse`, whose lower triangle must hold
/// zeros, its inverse. Only the upper triangle of the positive semidefinite `gram` is read. `root`
/// may be `gram`, and `inverse` may be absent.
template <class Real>
struct Factorization {
  Rows<Real> gram{};
  Real shift = 0;
  Rows<Real> root{}, inverse{};
};

/// out[i] = a_weight[i] * a[i] + b_weight[i] * b[i], and energy[i] = |out[i]|^2. A null a_weight
/// means ones; b, out and energy may be absent. A row of weight zero may hold anything.
template <class Real>
struct Mixture {
  Rows<Real> a{};
  const Real* a_weight = nullptr;
  Rows<Real> b{};
  const Real* b_weight = nullptr;
  Rows<Real> out{};
  Real* energy = nullptr;
};

/// A multiple of an array.
template <class Real>
struct Term {
  Real weight;
  const Real* values;
};

/// The Gaussian denoiser. A mode of gain b seen at precision m has the matched-filter output z;
/// then its posterior has the variance s = b / (1 + b m) and the mean s z, and it adds
/// s |z|^2 - log(1 + b m) to the log-likelihood ratio.
template <class Real>
struct Evidence {
  Size count = 0;
  Real modes = 1;                                                       ///< Equal modes per device.
  const Real *gain = nullptr, *precision = nullptr, *energy = nullptr;  ///< The last is sum |z|^2.
  Real *variance = nullptr, *llr = nullptr;
  Real *whitened_variance = nullptr, *whitened_energy = nullptr;  ///< sum m s and sum m |s z|^2.
};

/// The same for devices whose modes differ. z becomes s z.
template <class Real>
struct ModeEvidence {
  const Real* gain = nullptr;       ///< Per device.
  const Real* precision = nullptr;  ///< A row with each mode's value in both parts.
  Rows<Real> z{}, variance{};       ///< devices x modes.
  Real *llr = nullptr, *whitened_variance = nullptr, *whitened_energy = nullptr;
};

template <class Real>
struct Table {
  Size lanes;  ///< Complex numbers per vector.
  void (*multiply)(const Product<Real>&);
  void (*dots)(const Dots<Real>&);
  void (*transpose)(const Transposition<Real>&);
  void (*mix)(const Mixture<Real>&);
  /// On padded arrays of real numbers: the sum of a b, and the sum of one to three terms.
  double (*inner)(Size count, const Real* a, const Real* b);
  void (*combine)(Size count, const Term<Real>* terms, Size term_count, Real* out);
  void (*evidence)(const Evidence<Real>&);
  void (*mode_evidence)(const ModeEvidence<Real>&);
  /// probability = 1 / (1 + exp(-llr - log_odds)).
  void (*posterior)(Size count, const Real* llr, const Real* log_odds, Real* probability);
  void (*factorize)(const Factorization<Real>&);
};

using Short = std::int16_t;
/// Stands for 1 in a rounded pilot. It leaves room for dither, and for a norm that is not quite 1.
inline constexpr float largest_short = 32'760;

/// How a complex x is stored in 16 bits: as it is, as -i x, or as both side by side.
enum class Rounded { plain, turned, crossed };

/// to = scale * from, to the nearest whole numbers.
struct Rounding {
  Rows<float> from{};
  float scale = 1;
  Rounded form = Rounded::plain;
  Rows<Short> to{};
};

/// Rounds to 8 bits, so that each entry of `to` holds two symbols, and adds `bias` to each byte.
/// The symbols of `crossed` rows run down the columns.
struct Narrowing {
  Rows<Short> from{};
  bool crossed = false;
  int bias = 0;
  Rows<Short> to{};
};

/// out[i][j] = scales[j] * sum over t of conj(pilots[i][t]) signal j at t - offsets[j]. `signals`
/// has a crossed row for each t if it is taken across, and otherwise a plain and a turned row for
/// each j.
struct Correlation {
  Rows<Short> pilots{}, signals{};
  const float* scales = nullptr;  ///< A row with each value in both parts.
  const float* offsets = nullptr;
  Rows<float> out{};
};

/// block[j][t] += sum over n of signals[n][j] pilots[n][t] / largest_short.
struct Accumulation {
  Rows<Short> pilots{};
  float peak = 0;  ///< The largest real or imaginary part of any pilot.
  Rows<float> signals{};
  float coarsest = 0;      ///< The largest step to which the signals may be rounded.
  Rows<Short> scratch{};   ///< Twice as wide as the signals.
  float* steps = nullptr;  ///< Scratch for one row of them.
  Rows<float> block{};
};

struct Correlators {
  bool fast;  ///< Whether the processor has an instruction for these products.
  void (*across)(const Correlation&);
  void (*along)(const Correlation&);
};

struct RoundedTable {
  void (*round)(const Rounding&);
  /// Returns the step of the bytes, with which the largest part just fits.
  float (*narrow)(const Narrowing&);
  /// For 16 bits, and for narrowed operands, of which the pilots are unsigned.
  Correlators shorts, bytes;
  /// Does nothing, and returns false, if 16 bits are too few for the signals.
  bool (*accumulate)(const Accumulation&);
};

struct Variant {
  const char* name;
  Table<float> float32;
  Table<double> float64;
  RoundedTable rounded;
};

/// The last is avx512 with faster instructions for rounded products.
extern const Variant baseline, avx2, avx512, avx512_vnni;

/// The widest variant that the processor runs, or the one that GRANTFREE_ISA names.
const Variant& select();

}  // namespace grantfree::kernels
