#include "receiver/joint_denoiser.hpp"

#include <cmath>

namespace grantfree::receiver {

JointDenoiser::JointDenoiser(const Algebra<double>& algebra, const Matrix<Complex>& factor)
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

void JointDenoiser::form_system(double gain) {
  algebra_.mix(
      {.rows = layers_, .width = rank_, .a = factor_, .a_weight = precision.data(), .out = rows_});
  algebra_.multiply({rank_, rank_, layers_, rows_, Form::adjoint, factor_, system_, gain});
}

double JointDenoiser::denoise(double gain) {
  // The posterior covariance is B B^H, with B = sqrt(gain) A V in `rows_`, and the mean is B B^H z.
  form_system(gain);
  algebra_.factorize(rank_, system_, 1, root_, inverse_root_);
  algebra_.multiply({layers_, rank_, rank_, factor_, Form::plain, inverse_root_, rows_,
                     std::sqrt(gain), false, kernels::Triangle::upper_b});
  algebra_.mix({.rows = layers_, .width = rank_, .a = rows_, .energy = variance.data()});
  algebra_.multiply({1, rank_, layers_, z, Form::conjugate, rows_, coordinates_});
  algebra_.dots({1, layers_, rank_, coordinates_, Form::conjugate, rows_, mean});
  return coordinates_.flat().square().sum() -
         2 * root_.matrix().diagonal().real().array().log().sum();
}

void JointDenoiser::mode_snr(double gain, double* snr) {
  form_system(gain);
  solver_.compute(system_.matrix());
  std::fill(std::copy_n(solver_.values().data(), rank_, snr), snr + layers_, 0.0);
}

}  // namespace grantfree::receiver
