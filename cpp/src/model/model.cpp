#include "grantfree/model.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>
#include <string_view>
#include <unordered_map>

#include "model/require.hpp"
#include "numerics/eigensolver.hpp"

namespace grantfree {
namespace {

/// A with covariance = A A^H. Not a Cholesky factor: most physical covariances are singular.
Matrix<Complex> factorize(const Matrix<Complex>& covariance, const std::string& name) {
  const Index antennas = covariance.rows();
  require(covariance.allFinite(), name, "covariance holds NaN or infinity; expected finite values");
  const double scale = covariance.cwiseAbs().maxCoeff();
  if (scale == 0) return Matrix<Complex>::Zero(antennas, 1);

  constexpr double rounding = 32 * std::numeric_limits<float>::epsilon();
  const Matrix<Complex> scaled = covariance * (1 / scale);
  const double asymmetry = (scaled - scaled.adjoint()).cwiseAbs().maxCoeff();
  require(asymmetry <= rounding, name, "covariance differs from its conjugate transpose by ",
          asymmetry, " of its largest entry; expected a Hermitian matrix");

  Eigensolver solver(antennas);
  solver.compute(Matrix<Complex>(0.5 * (scaled + scaled.adjoint())));
  const auto& values = solver.values();
  if (!values.allFinite()) {
    throw std::runtime_error(name + "covariance: its eigenvalues did not converge");
  }
  const double least = values[antennas - 1];
  require(least >= -rounding * values.norm(), name, "covariance has the eigenvalue ", least * scale,
          "; expected a positive semidefinite matrix");

  // Rounding scatters the zero eigenvalues to both sides, so the negative ones show its size.
  const double floor = std::max(-2 * least, 8 * std::numeric_limits<double>::epsilon() * values[0]);
  const Index rank = (values.array() > floor).count();
  return solver.vectors().leftCols(rank) * (scale * values.head(rank)).cwiseSqrt().asDiagonal();
}

void check(const Group& group, Index antennas, const std::string& name) {
  require_count((name + "devices").c_str(), group.devices, limits::devices);
  require(group.activity >= 0 && group.activity <= 1, name, "activity is ", group.activity,
          "; expected a probability in [0, 1]");
  require(group.gain.size() == 1 || group.gain.size() == group.devices, name, "gain has ",
          group.gain.size(), " values; expected 1 or one for each of ", group.devices, " devices");
  for (const double gain : group.gain) {
    require(std::isfinite(gain) && gain >= 0, name, "gain holds ", gain,
            "; expected finite linear powers of at least 0, not decibels");
  }
  const Index rows = group.covariance.rows(), columns = group.covariance.cols();
  require(group.isotropic() || (rows == antennas && columns == antennas), name,
          "covariance has shape (", rows, ", ", columns, "); expected (antennas, antennas) = (",
          antennas, ", ", antennas, ")");
}

std::string_view bytes(const Matrix<Complex>& matrix) {
  return {reinterpret_cast<const char*>(matrix.data()), matrix.size() * sizeof(Complex)};
}

}  // namespace

Model::Model(std::vector<Group> groups, Index antennas, Index pilot_length, double noise_variance)
    : Model(Shared(), std::move(groups), antennas, pilot_length, noise_variance) {}

Model Model::replace(std::vector<Group> groups, Index antennas, Index pilot_length,
                     double noise_variance) const {
  return {*shared_, std::move(groups), antennas, pilot_length, noise_variance};
}

Model::Model(const Shared& earlier, std::vector<Group> groups, Index antennas, Index pilot_length,
             double noise_variance)
    : antennas_(antennas), pilot_length_(pilot_length), noise_variance_(noise_variance) {
  require_count("antennas", antennas, limits::antennas);
  require_count("pilot_length", pilot_length, limits::pilot_length);
  require(std::isnormal(noise_variance) && noise_variance > 0, "noise_variance is ", noise_variance,
          "; expected a positive, finite power");
  require_count("the number of groups", std::ssize(groups), limits::groups);

  std::unordered_map<std::string_view, const Matrix<Complex>*> known;
  for (size_t g = 0; g < earlier.groups.size(); ++g) {
    known.emplace(bytes(earlier.groups[g].covariance), &earlier.factors[g]);
  }
  const auto factor_for = [&](const Group& group, const std::string& name) {
    if (group.isotropic()) return Matrix<Complex>();
    const auto found = known.find(bytes(group.covariance));
    return found == known.end() ? factorize(group.covariance, name) : *found->second;
  };

  auto shared = std::make_shared<Shared>();
  shared->factors.reserve(groups.size());  // `known` points into it.
  shared->first_device.push_back(0);
  for (const Group& group : groups) {
    const std::string name = "groups[" + std::to_string(shared->factors.size()) + "].";
    check(group, antennas, name);
    shared->first_device.push_back(shared->first_device.back() + group.devices);
    const auto& factor = shared->factors.emplace_back(factor_for(group, name));
    known.emplace(bytes(group.covariance), &factor);
    const double power = group.isotropic() ? 1 : factor.squaredNorm() / antennas_;
    const double snr = group.gain.maxCoeff() * power / noise_variance_;
    require(snr <= limits::snr, name, "gain is ", snr, " times noise_variance; the limit is ",
            limits::snr);
  }
  require_count("the number of devices", shared->first_device.back(), limits::devices);
  shared->groups = std::move(groups);
  shared_ = std::move(shared);
}

bool Model::isotropic() const {
  return std::all_of(groups().begin(), groups().end(), [](auto& g) { return g.isotropic(); });
}

}  // namespace grantfree
