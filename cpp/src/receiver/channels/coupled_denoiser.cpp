#include "receiver/channels/coupled_denoiser.hpp"

#include <cmath>

namespace grantfree::receiver {

CoupledDenoiser::CoupledDenoiser(const Algebra<double>& algebra, const Matrix<Complex>& factor)
    : precision(factor.rows()),
      z(1, factor.rows()),
      variance(factor.rows()),
      mean(1, factor.rows()),
      algebra_(algebra),
      layers_(factor.rows()),
      rank_(factor.cols()),
      factor_(layers_, rank_),
      rows_(layers_, rank_),
      system_(rank_, rank_),
      root_(rank_, rank_),
      inverse_root_(rank_, rank_),
      coordinates_(1, rank_),
      solver_(rank_) {
  factor_.matrix() = factor;
}

void CoupledDenoiser::form_system(double gain) {
  algebra_.mix({.a = factor_, .a_weight = precision.data(), .out = rows_});
  algebra_.multiply({.a = rows_, .form = Form::adjoint, .b = factor_, .c = system_, .scale = gain});
}

double CoupledDenoiser::denoise(double gain) {
  // The posterior covariance is B B^H, with B = sqrt(gain) A V in `rows_`, and the mean is B B^H z.
  form_system(gain);
  algebra_.factorize({.gram = system_, .shift = 1, .root = root_, .inverse = inverse_root_});
  algebra_.multiply({.a = factor_,
                     .b = inverse_root_,
                     .c = rows_,
                     .scale = std::sqrt(gain),
                     .triangle = Triangle::upper_b});
  algebra_.mix({.a = rows_, .energy = variance.data()});
  algebra_.multiply({.a = z, .form = Form::conjugate, .b = rows_, .c = coordinates_});
  algebra_.dots({.a = coordinates_, .b = rows_, .c = mean});
  return coordinates_.flat().square().sum() -
         2 * root_.matrix().diagonal().real().array().log().sum();
}

void CoupledDenoiser::mode_snr(double gain, double* snr) {
  form_system(gain);
  solver_.compute(system_.matrix());
  std::fill(std::copy_n(solver_.values().data(), rank_, snr), snr + layers_, 0.0);
}

}  // namespace grantfree::receiver
