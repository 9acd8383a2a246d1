#include "receiver/pilots/paths.hpp"

#include "numerics/eigensolver.hpp"

namespace grantfree::receiver {
namespace {

using namespace tuning::signature;

template <class Real>
bool orthogonal(const Algebra<Real>& algebra, const Panel<Real>& rows, Index paths) {
  const Panel<Real> gram(paths, paths);
  for (Index first = 0; paths > 1 && first < rows.height(); first += paths) {
    algebra.dots({.a = rows.slice(first, paths), .b = rows.slice(first, paths), .c = gram});
    if (!gram.matrix().isDiagonal(Real(orthogonal_paths))) return false;
  }
  return true;
}

}  // namespace

template <class Real>
Paths::Paths(const Panel<Real>& given, const Eigen::VectorXd& given_norms,
             const std::vector<double>& shares)
    : norms(given_norms) {
  const Index paths = std::ssize(shares), length = given.width();
  const Eigen::VectorXd root = Eigen::VectorXd::Map(shares.data(), paths).cwiseSqrt();
  norms.array() *= root.replicate(norms.size() / paths, 1).array();
  mixing_ = root.cast<Complex>().asDiagonal();

  kernels::Team alone(1);
  if (!orthogonal(Algebra<Real>(kernels::select(), alone), given, paths)) {
    const Algebra<double> algebra(kernels::select(), alone);
    rows = std::make_unique<kernels::EitherPanel>(Panel<Real>(given.height(), length));
    const auto& turned = std::get<Panel<Real>>(*rows);
    const Panel<double> scaled(paths, length), modes(paths, length), square(paths, paths);
    Eigensolver solver(paths);
    mixing_.resize(given.height(), paths);
    for (Index first = 0; first < given.height(); first += paths) {
      const auto own = given.matrix().middleRows(first, paths);
      const double unit = norms.segment(first, paths).maxCoeff();
      scaled.matrix() =
          (norms.segment(first, paths) / unit).asDiagonal() * own.template cast<Complex>();
      algebra.dots({.a = scaled, .b = scaled, .c = square});
      solver.compute(square.matrix());
      mixing_.middleRows(first, paths) = root.asDiagonal() * solver.vectors();
      square.matrix() = solver.vectors().transpose();
      algebra.multiply({.a = square, .b = scaled, .c = modes});
      for (Index k = 0; k < paths; ++k) {
        // Where the paths are dependent, any direction serves for those that have no power.
        const double norm = modes.matrix().row(k).norm();
        norms[first + k] = unit * norm;
        turned.matrix().row(first + k) = own.row(k);
        if (norm < least_path) continue;
        turned.matrix().row(first + k) =
            (modes.matrix().row(k) / norm).template cast<std::complex<Real>>();
      }
    }
  }
  for (Index first = 0; first < norms.size(); first += paths) {
    auto own = norms.segment(first, paths);
    own = own.cwiseMax(least_path * own.maxCoeff());
  }
}

template Paths::Paths(const Panel<float>&, const Eigen::VectorXd&, const std::vector<double>&);
template Paths::Paths(const Panel<double>&, const Eigen::VectorXd&, const std::vector<double>&);

}  // namespace grantfree::receiver
