#include "receiver/pilots/span.hpp"

namespace grantfree::receiver {

template <class Real>
Span<Real> find_span(const Algebra<double>& algebra, const Pilots& pilots, DeviceList devices,
                     const Eigen::VectorXd& power) {
  const Index count = std::ssize(devices), length = pilots.length(), most = std::min(count, length);
  const Panel<double> rest(count, length), basis(most, length), overlaps(most, count);
  pilots.gather(devices, rest);
  const double least =
      std::min(tuning::mode_below_channel * power.maxCoeff(), tuning::mode_below_noise);

  // Gram-Schmidt takes the pilot with the most power left, until what is left is negligible.
  Eigen::VectorXd left(count);
  Index rank = 0;
  for (Index next = 0; rank < most; ++rank) {
    algebra.mix({.a = rest, .energy = left.data()});
    if (left.cwiseProduct(power).maxCoeff(&next) <= least && rank > 0) break;
    basis.matrix().row(rank) = rest.matrix().row(next).normalized();
    algebra.dots({.a = basis.slice(rank, 1), .b = rest, .c = overlaps.slice(rank, 1)});
    algebra.multiply({.a = overlaps.slice(rank, 1),
                      .form = Form::transpose,
                      .b = basis.slice(rank, 1),
                      .c = rest,
                      .scale = -1,
                      .add = true});
  }
  Span<Real> span{{rank, length}, {count, rank}};
  span.basis.matrix() = basis.matrix().topRows(rank).cast<std::complex<Real>>();
  span.coefficients.matrix() =
      overlaps.matrix().topRows(rank).transpose().cast<std::complex<Real>>();
  return span;
}

template Span<float> find_span(const Algebra<double>&, const Pilots&, DeviceList,
                               const Eigen::VectorXd&);
template Span<double> find_span(const Algebra<double>&, const Pilots&, DeviceList,
                                const Eigen::VectorXd&);

}  // namespace grantfree::receiver
