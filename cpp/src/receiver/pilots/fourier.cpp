#include "receiver/pilots/fourier.hpp"

#include <numbers>

#include "receiver/pilots/likeness.hpp"

namespace grantfree::receiver {

FourierPilots::FourierPilots(pilots::Fourier stated)
    : stated_(std::move(stated)), coarse_(stated_.devices / table_size + 1), fine_(table_size) {
  const double step = -2 * std::numbers::pi / double(stated_.devices);
  for (Index i = 0; Complex& value : coarse_) {
    value = std::polar(1.0, step * double(table_size * i++));
  }
  const double amplitude = 1 / std::sqrt(stated_.rows.size());
  for (Index i = 0; Complex& value : fine_) value = std::polar(amplitude, step * double(i++));
}

bool FourierPilots::coherent() const {
  // Every pilot has the same overlaps as the first, which is constant.
  const Index length = std::ssize(stated_.rows), devices = stated_.devices;
  const Panel<float> first(length, length);
  first.matrix().setConstant(1 / float(length));
  TrigonometricSum sum(devices);
  Eigen::VectorXf squares(devices);
  quadratic_forms(first, sum, squares.data());
  return squares.tail(devices - 1).maxCoeff() > Likeness::most_by_chance(double(devices), length);
}

}  // namespace grantfree::receiver
