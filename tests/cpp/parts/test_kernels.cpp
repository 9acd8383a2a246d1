// Every kernel of every instruction set against Eigen in double precision, at odd sizes.

#include <Eigen/Cholesky>
#include <cstdlib>
#include <limits>
#include <vector>

#include "check.hpp"
#include "grantfree/instruction_set.hpp"
#include "kernels/algebra.hpp"
#include "numerics/eigensolver.hpp"

using namespace grantfree;
using namespace grantfree::kernels;

namespace {

using Eigen::ArrayXd;
using Eigen::MatrixXcd;

constexpr std::array<Size, 8> sizes{1, 2, 3, 5, 7, 13, 25, 67};

template <class Real>
class Checks {
 public:
  explicit Checks(Team& team) : algebra_(select(), team) {}

  void all() {
    for (const Size rows : sizes) {
      for (const Size width : sizes) {
        for (const Size depth : sizes) products(rows, width, depth);
        triangles(rows, width);
        mixtures(rows, width);
        evidence(rows, width);
      }
      factors(rows);
    }
    products(71, 131, 53);  // Large enough for threads.
    products(9, 11, 397);   // These take several passes.
    triangles(7, 211);
    probabilities();
  }

 private:
  using Scalars = Eigen::Array<Real, Eigen::Dynamic, 1>;
  static constexpr double tolerance = 100 * std::numeric_limits<Real>::epsilon();

  static Panel<Real> panel(const MatrixXcd& values) {
    Panel<Real> result(values.rows(), values.cols());
    result.matrix() = values.cast<std::complex<Real>>();
    return result;
  }
  static Panel<Real> random(Size rows, Size width) { return panel(MatrixXcd::Random(rows, width)); }
  static MatrixXcd of(const Panel<Real>& values) {
    return values.matrix().template cast<Complex>();
  }
  /// From 1e-6 to 1e6, with padding.
  static Scalars positive(Size count) { return (14 * Scalars::Random(padded<Real>(count))).exp(); }
  static ArrayXd head(const Scalars& values, Size count) {
    return values.head(count).template cast<double>();
  }

  /// Also checks that the padding still holds zeros.
  static bool equal(const Panel<Real>& found, const MatrixXcd& expected) {
    return (found.flat() - panel(expected).flat()).matrix().norm() <=
           tolerance * (1 + expected.norm());
  }
  static bool equal(const Scalars& found, const ArrayXd& expected, const ArrayXd& scale) {
    return ((head(found, expected.size()) - expected).abs() <= tolerance * scale).all();
  }
  static bool equal(const Scalars& found, const ArrayXd& expected) {
    return equal(found, expected, expected);
  }

  void products(Size rows, Size width, Size depth) const {
    const Panel<Real> a = random(rows, depth), b = random(depth, width), c = random(rows, width);
    const MatrixXcd left = of(a), product = left * of(b);
    const auto check = [&](Form form, const MatrixXcd& stored) {
      const MatrixXcd old = of(c);
      const Panel<Real> operand = panel(stored);
      algebra_.multiply_in_parallel(
          {.a = operand, .form = form, .b = b, .c = c, .scale = -2, .add = true});
      CHECK(equal(c, old - 2 * product));
      algebra_.multiply({.a = operand, .form = form, .b = b, .c = c});
      CHECK(equal(c, product));
    };
    check(Form::plain, left);
    check(Form::conjugate, left.conjugate());
    check(Form::transpose, left.transpose());
    check(Form::adjoint, left.adjoint());

    std::vector<Id> backwards(rows);
    for (Size i = 0; i < rows; ++i) backwards[i] = Id(rows - 1 - i);
    algebra_.multiply({.a = a.pick(backwards), .b = b, .c = c});
    CHECK(equal(c, product.colwise().reverse()));

    const MatchedFilter<Real> filter(algebra_, width, depth);
    filter.signals().matrix() = b.matrix().transpose();
    filter.prepare();
    filter.apply(a, c);
    CHECK(equal(c, left.conjugate() * of(b)));
    algebra_.dots({.a = a, .b = filter.signals(), .c = c.pick(backwards)});
    CHECK(equal(c, (left.conjugate() * of(b)).colwise().reverse()));
  }

  void triangles(Size rows, Size size) const {
    const Panel<Real> a = random(rows, size), c(rows, size), gram(size, size);
    const Panel<Real> upper = panel(of(random(size, size)).template triangularView<Eigen::Upper>());
    algebra_.multiply({.a = a, .b = upper, .c = c, .triangle = Triangle::upper_b});
    CHECK(equal(c, of(a) * of(upper)));
    const Panel<Real> columns(size, rows), tall(size, rows);
    const Scalars weight = Scalars::Random(rows);
    algebra_.transpose({.from = a, .weight = weight.data(), .to = columns});
    CHECK(equal(columns, of(a).transpose() * head(weight, rows).matrix().asDiagonal()));
    for (const Form form : {Form::plain, Form::adjoint}) {
      algebra_.multiply(
          {.a = upper, .form = form, .b = columns, .c = tall, .triangle = Triangle::upper_a});
      CHECK(equal(tall, (form == Form::plain ? of(upper) : of(upper).adjoint()) * of(columns)));
    }
    algebra_.multiply(
        {.a = a, .form = Form::adjoint, .b = a, .c = gram, .triangle = Triangle::upper_c});
    const MatrixXcd half = of(gram);
    CHECK(equal(panel(half.selfadjointView<Eigen::Upper>()), of(a).adjoint() * of(a)));
  }

  void factors(Size size) const {
    const MatrixXcd a = MatrixXcd::Random(size / 2 + 1, size),
                    identity = MatrixXcd::Identity(size, size);
    const Panel<Real> gram = panel(a.adjoint() * a), root(size, size), inverse(size, size);
    algebra_.factorize({.gram = gram, .shift = 2, .root = root, .inverse = inverse});
    const Eigen::LLT<MatrixXcd> expected(of(gram) + 2 * identity);
    CHECK(equal(root, expected.matrixU()));
    CHECK(equal(inverse, expected.matrixU().solve(identity)));
  }

  void mixtures(Size rows, Size width) const {
    const Panel<Real> a = random(rows, width), b = random(rows, width), out(rows, width);
    const MatrixXcd first = of(a), second = of(b);
    CHECK(std::abs(algebra_.inner(a, b) - first.conjugate().cwiseProduct(second).sum().real()) <
          tolerance * first.norm() * second.norm());
    algebra_.add(a, 3, b, out);
    CHECK(equal(out, first + 3 * second));

    Scalars a_weight = Scalars::Random(rows), b_weight = Scalars::Random(rows), energy(rows);
    algebra_.mix({.a = a, .energy = energy.data()});
    CHECK(equal(energy, first.rowwise().squaredNorm()));
    a_weight[0] = 0;
    a[0][0] = std::numeric_limits<Real>::quiet_NaN();
    algebra_.mix({.a = a,
                  .a_weight = a_weight.data(),
                  .b = b,
                  .b_weight = b_weight.data(),
                  .out = out,
                  .energy = energy.data()});
    CHECK(equal(out, head(a_weight, rows).matrix().asDiagonal() * first +
                         head(b_weight, rows).matrix().asDiagonal() * second));
    CHECK(equal(energy, of(out).rowwise().squaredNorm()));
  }

  void evidence(Size count, Size modes) const {
    const Scalars gain = positive(count), precision = positive(count), energy = positive(count);
    Scalars variance = gain, llr = gain, whitened_variance = gain, whitened_energy = gain;
    algebra_.evidence({.count = count,
                       .modes = Real(modes),
                       .gain = gain.data(),
                       .precision = precision.data(),
                       .energy = energy.data(),
                       .variance = variance.data(),
                       .llr = llr.data(),
                       .whitened_variance = whitened_variance.data(),
                       .whitened_energy = whitened_energy.data()});
    const ArrayXd b = head(gain, count), m = head(precision, count), e = head(energy, count);
    const ArrayXd s = 1 / (1 / b + m), capacity = double(modes) * (b * m).log1p();
    CHECK(equal(variance, s) && equal(llr, s * e - capacity, s * e + capacity));
    CHECK(equal(whitened_variance, double(modes) * m * s) && equal(whitened_energy, m * s * s * e));

    const ArrayXd each = head(positive(modes), modes);
    const Panel<Real> z = random(count, modes), variances(count, modes),
                      both = panel(Complex(1, 1) * each.transpose());
    const Eigen::ArrayXXcd outputs = of(z);
    algebra_.mode_evidence({.gain = gain.data(),
                            .precision = both.flat().data(),
                            .z = z,
                            .variance = variances,
                            .llr = llr.data(),
                            .whitened_variance = whitened_variance.data(),
                            .whitened_energy = whitened_energy.data()});
    const Eigen::ArrayXXd snr = b.matrix() * each.matrix().transpose();
    const Eigen::ArrayXXd posterior = (1 / (1 + snr)).colwise() * b, wiener = snr / (1 + snr);
    const ArrayXd fit = (posterior * outputs.abs2()).rowwise().sum(),
                  logs = snr.log1p().rowwise().sum();
    CHECK(equal(z, posterior * outputs) && equal(llr, fit - logs, fit + logs));
    CHECK(((of(variances).real().array() / posterior - 1).abs() < tolerance).all());
    CHECK(equal(whitened_variance, wiener.rowwise().sum()));
    CHECK(equal(whitened_energy, (wiener * posterior * outputs.abs2()).rowwise().sum()));
  }

  void probabilities() const {
    constexpr Size count = 157;
    Scalars llr = 60 * Scalars::Random(padded<Real>(count)), log_odds = Scalars::Random(llr.size()),
            found = llr;
    log_odds[0] = std::numeric_limits<Real>::infinity();
    log_odds[1] = -log_odds[0];
    algebra_.posterior(count, llr.data(), log_odds.data(), found.data());
    CHECK(found[0] == 1 && found[1] == 0);
    CHECK(equal(found, 1 / (1 + head(-llr - log_odds, count).unaryExpr([](double x) {
                         return std::exp(x);
                       }))));
  }

  Algebra<Real> algebra_;
};

/// To 16 bits, on whole numbers that rounding leaves alone, so the results are exact but for
/// scaling.
void rounded_products(Size rows, Size width, Size length) {
  const RoundedTable& kernels = select().rounded;
  const auto whole = [](Size height, Size columns) {
    Panel<float> values(height, columns);
    values.matrix() = 250 * Eigen::MatrixXcf::Random(height, columns);
    values.flat() = 2 * values.flat().round();  // Even numbers never lie halfway between two bytes.
    return values;
  };
  const auto close = [](const Panel<float>& found, const MatrixXcd& expected, double tolerance) {
    const Panel<float> padded(found.height(), found.width());
    padded.matrix() = expected.cast<std::complex<float>>();
    return (found.flat() - padded.flat()).matrix().norm() <= tolerance * expected.norm();
  };
  const Panel<float> pilots = whole(rows, length), signals = whole(width, length),
                     columns(length, width), scales(1, width), offsets(1, width);
  const MatrixXcd exact = pilots.matrix().cast<Complex>();
  const Panel<Short> rounded(rows, length), crossed(length, 2 * width), turned(2 * width, length);
  columns.matrix() = signals.matrix().transpose();
  scales.matrix().setConstant({0.5, 0.5});
  kernels.round({.from = pilots, .to = rounded});
  kernels.round({.from = columns, .form = Rounded::crossed, .to = crossed});
  for (Size j = 0; j < width; ++j) {
    kernels.round({.from = signals.slice(j, 1), .to = turned.slice(2 * j, 1)});
    kernels.round(
        {.from = signals.slice(j, 1), .form = Rounded::turned, .to = turned.slice(2 * j + 1, 1)});
  }
  const MatrixXcd expected = 0.5 * exact.conjugate() * columns.matrix().cast<Complex>();
  const auto correlate = [&](auto kernel, const Panel<Short>& left, const Panel<Short>& right) {
    Panel<float> out(left.height(), width);
    kernel({left, right, scales.flat().data(), offsets.flat().data(), out});
    return out;
  };
  CHECK(close(correlate(kernels.shorts.across, rounded, crossed), expected, 1e-6));
  CHECK(close(correlate(kernels.shorts.along, rounded, turned), expected, 1e-6));

  // In 8 bits, against the products of what rounding to those steps leaves.
  const Size pairs = (length + 1) / 2;
  const Panel<Short> bytes(rows, pairs), blank(1, pairs);
  const float pilot_step = kernels.narrow({.from = rounded, .bias = 128, .to = bytes});
  kernels.narrow({.from = Panel<Short>(1, length), .bias = 128, .to = blank});
  const auto steps = [](const Panel<float>& values, float step) {
    const Panel<float> scaled(values.height(), values.width());
    scaled.flat() = (values.flat().cast<double>() * double(1 / step)).rint().cast<float>();
    CHECK(scaled.flat().abs().maxCoeff() <= 127);
    return MatrixXcd(scaled.matrix().cast<Complex>());
  };
  for (const bool across : {true, false}) {
    const Panel<Short> narrowed(across ? pairs : 2 * width, across ? 2 * width : pairs);
    const float step =
        kernels.narrow({.from = across ? crossed : turned, .crossed = across, .to = narrowed});
    const auto kernel = across ? kernels.bytes.across : kernels.bytes.along;
    offsets.clear();
    offsets.flat() = correlate(kernel, blank, narrowed).flat();
    CHECK(close(correlate(kernel, bytes, narrowed),
                0.5 * steps(pilots, pilot_step).conjugate() * steps(columns, step), 1e-5));
  }

  const Panel<float> sent = whole(rows, width), block = whole(width, length);
  const Panel<Short> scratch(rows, 2 * width);
  const MatrixXcd sum = block.matrix().cast<Complex>() +
                        sent.matrix().transpose().cast<Complex>() * exact / double(largest_short);
  const Panel<float> row(1, sent.width());
  CHECK(!kernels.accumulate({rounded, 500, sent, 1e-4F, scratch, row.flat().data(), block}));
  CHECK(kernels.accumulate({rounded, 500, sent, 1, scratch, row.flat().data(), block}));
  CHECK(close(block, sum, 2e-5));
}

void the_eigensolver_agrees_with_eigens() {
  for (const Size size : sizes) {
    const MatrixXcd a = MatrixXcd::Random(size, size / 2 + 1);
    const Matrix<Complex> hermitian = a * a.adjoint();
    Eigensolver solver(size);
    solver.compute(hermitian);
    const MatrixXcd& vectors = solver.vectors();
    CHECK(solver.values().isApprox(
        Eigen::SelfAdjointEigenSolver<MatrixXcd>(hermitian).eigenvalues().reverse()));
    CHECK(vectors.isUnitary() &&
          hermitian.isApprox(vectors * solver.values().asDiagonal() * vectors.adjoint()));
  }
}

}  // namespace

int main() {
  Team team(2);
  for (const std::string& name : instruction_sets()) {
    choose_instruction_set(name.c_str());
    CHECK(select().name == name);
    Checks<float>(team).all();
    Checks<double>(team).all();
    for (const Size rows : sizes) {
      for (const Size width : sizes) {
        for (const Size length : sizes) rounded_products(rows, width, length);
      }
    }
  }
  the_eigensolver_agrees_with_eigens();
}
