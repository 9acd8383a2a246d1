#include "grantfree/model.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <string>

#include "model/factors.hpp"
#include "model/require.hpp"

namespace grantfree {
namespace {

using Matrices = std::vector<Matrix<Complex>>;

std::vector<AccessPoint> even_points(Index antennas, double noise_variance, Index points) {
  require_count("antennas", antennas, limits::antennas);
  require_count("access_points", points, limits::antennas);
  require(antennas % points == 0, "antennas is ", antennas, "; expected a multiple of the ", points,
          " access_points, or a count of antennas for each point");
  return std::vector<AccessPoint>(points, {antennas / points, noise_variance});
}

void check_gains(std::span<const double> gains, const std::string& name) {
  for (const double gain : gains) {
    require(std::isfinite(gain) && gain >= 0, name, "gain holds ", gain,
            "; expected finite linear powers of at least 0, not decibels");
  }
}

void check_activity(const Group& group, const std::string& name) {
  const Index given = group.device_activity.size();
  require(given == 0 || given == group.devices, name, "activity has ", given,
          " values; expected 1 or one for each of ", group.devices, " devices");
  for (Index i = 0; i < std::max<Index>(given, 1); ++i) {
    const double activity = group.activity_of(i);
    require(activity >= 0 && activity <= 1, name, given > 0 ? "activity holds " : "activity is ",
            activity, "; expected a probability in [0, 1]");
  }
}

void check(const Group& group, Index points, const std::string& name) {
  require_count((name + "devices").c_str(), group.devices, limits::devices);
  check_activity(group, name);
  require(group.gain.size() == 1 || group.gain.size() == group.devices, name, "gain has ",
          group.gain.size(), " values; expected 1 or one for each of ", group.devices, " devices");
  check_gains({group.gain.data(), size_t(group.gain.size())}, name);
  const Index rows = group.link_gain->rows(), columns = group.link_gain->cols();
  require(rows * columns == 0 || (rows == group.devices && columns == points), name,
          "gain has shape (", rows, ", ", columns, "); expected (devices, access_points) = (",
          group.devices, ", ", points, ")",
          rows == points && columns == group.devices ? ". It looks transposed" : "");
  const Index own = std::ssize(*group.device_covariance);
  require(own == 0 || own == group.devices, name, "covariance has ", own,
          " matrices; expected 1 or one for each of ", group.devices, " devices");
  require(own == 0 || group.covariance.size() == 0, name,
          "covariance and device_covariance are both given; expected at most one of them");
  require(points == 1 || group.isotropic(), name, "covariance is given with ", points,
          " access_points; expected none, since channels are isotropic at each access point");
}

void check(const Signature& signature) {
  require_count("choices", signature.choices, limits::columns);
  require_count("the number of paths", std::ssize(signature.paths), limits::paths);
  require_count("choices x paths", signature.columns(), limits::columns);
  for (const double share : signature.paths) {
    require(std::isfinite(share) && share >= 0, "paths holds ", share,
            "; expected finite linear shares of at least 0, not decibels");
  }
  require(std::ranges::max(signature.paths) > 0, "paths holds only zeros; expected some power");
}

/// Gives a group the simplest of its equivalent forms.
void simplify(Group& group) {
  if (const auto& own = group.device_activity; own.size() > 0) {
    const bool alike = own.minCoeff() == own.maxCoeff();
    group.activity = alike ? own[0] : own.mean();
    if (alike) group.device_activity.resize(0);
  }
  if (group.link_gain->cols() == 1) {
    Vector<double> gain(group.devices);
    for (Index i = 0; i < group.devices; ++i) gain[i] = group.gain_of(i, 0);
    group.gain = gain;
    group.link_gain = {};
  }
}

std::span<const Matrix<Complex>> covariances(const Group& group) {
  if (group.device_covariance->empty()) return {&group.covariance, 1};
  return *group.device_covariance;
}

Matrices factorize(const Group& group, Index antennas, const std::string& name, Factors& known) {
  if (group.isotropic()) return Matrices(1);
  const auto all = covariances(group);
  Matrices factors;
  factors.reserve(all.size());  // `known` points into it.
  for (const Matrix<Complex>& covariance : all) {
    const std::string index = all.size() > 1 ? "[" + std::to_string(factors.size()) + "]" : "";
    factors.push_back(known.of(covariance, antennas, (name + "covariance").append(index)));
    known.remember(covariance, factors.back());
  }
  return factors;
}

/// The largest SNR at a gain of 1: one value, or one for each device.
Vector<double> peaks(const Group& group, const Matrices& factors,
                     const std::vector<AccessPoint>& points) {
  Vector<double> precision(points.size());
  for (Index l = 0; l < precision.size(); ++l) precision[l] = 1 / points[l].noise_variance;
  if (const Matrix<double>& links = *group.link_gain; links.size() > 0) {
    return (links * precision.asDiagonal()).rowwise().maxCoeff();
  }
  Vector<double> result = Vector<double>::Constant(std::ssize(factors), precision.maxCoeff());
  for (Index i = 0; i < result.size() && !group.isotropic(); ++i) {
    result[i] *= factors[i].squaredNorm() / double(factors[i].rows());
  }
  return result;
}

void check_snr(const Group& group, const Vector<double>& peak, const std::string& name) {
  for (Index i = 0; i < std::max(group.gain.size(), peak.size()); ++i) {
    const double snr = group.gain_of(i) * peak[peak.size() == 1 ? 0 : i];
    require(snr <= limits::snr, name, "gain is ", snr, " times noise_variance; the limit is ",
            limits::snr);
  }
}

bool same_channels(const Group& one, const Group& other) {
  return one.link_gain.shares(other.link_gain) &&
         one.device_covariance.shares(other.device_covariance) &&
         one.covariance.rows() == other.covariance.rows() &&
         one.covariance.cols() == other.covariance.cols() && one.covariance == other.covariance;
}

}  // namespace

Model::Model(std::vector<Group> groups, Index antennas, Index pilot_length, double noise_variance,
             Index access_points, Signature signature)
    : Model(std::move(groups), even_points(antennas, noise_variance, access_points), pilot_length,
            std::move(signature)) {}

Model::Model(std::vector<Group> groups, std::vector<AccessPoint> access_points, Index pilot_length,
             Signature signature)
    : Model(Shared(), std::move(groups), std::move(access_points), pilot_length,
            std::move(signature)) {}

Model Model::replace(std::vector<Group> groups, std::vector<AccessPoint> access_points,
                     Index pilot_length, Signature signature) const {
  return {*shared_, std::move(groups), std::move(access_points), pilot_length,
          std::move(signature)};
}

Model Model::replace(std::vector<Group> groups, Index antennas, Index pilot_length,
                     double noise_variance) const {
  require_count("antennas", antennas, limits::antennas);
  std::vector<AccessPoint> points = access_points();
  for (AccessPoint& point : points) {
    require(point.antennas * antennas % this->antennas() == 0, "antennas is ", antennas,
            "; expected a number that the ", points.size(), " access_points can share as before");
    point.antennas = point.antennas * antennas / this->antennas();
    if (noise_variance == noise_variance_) continue;
    point.noise_variance = point.noise_variance / noise_variance_ * noise_variance;
  }
  return replace(std::move(groups), std::move(points), pilot_length);
}

Model Model::with_activity(const Vector<double>& activity) const {
  require(activity.size() == devices(), "activity has ", activity.size(),
          " values; expected one for each of ", devices(), " devices");
  std::vector<Group> changed = groups();
  for (Index g = 0; g < std::ssize(changed); ++g) {
    changed[g].device_activity = activity.segment(first_device(g), changed[g].devices);
  }
  return with_groups(std::move(changed));
}

Model::Model(const Shared& earlier, std::vector<Group> groups,
             std::vector<AccessPoint> access_points, Index pilot_length, Signature signature)
    : pilot_length_(pilot_length) {
  auto shared = std::make_shared<Shared>();
  require_count("access_points", std::ssize(access_points), limits::antennas);
  shared->first_antenna.push_back(0);
  for (const AccessPoint& point : access_points) {
    require_count("antennas", point.antennas, limits::antennas);
    require(std::isnormal(point.noise_variance) && point.noise_variance > 0, "noise_variance is ",
            point.noise_variance, "; expected a positive, finite power");
    shared->first_antenna.push_back(shared->first_antenna.back() + point.antennas);
    // A running mean, which is exact where all points agree.
    noise_variance_ += (point.noise_variance - noise_variance_) *
                       (double(point.antennas) / double(shared->first_antenna.back()));
  }
  const Index antennas = shared->first_antenna.back();
  require_count("antennas", antennas, limits::antennas);
  require_count("pilot_length", pilot_length, limits::pilot_length);
  require_count("the number of groups", std::ssize(groups), limits::groups);
  check(signature);

  Factors known;
  size_t remembered = 0;  // Earlier covariances are hashed only once one is looked for.
  shared->first_device.push_back(0);
  for (size_t g = 0; g < groups.size(); ++g) {
    Group& group = groups[g];
    const std::string name = "groups[" + std::to_string(g) + "].";
    check(group, std::ssize(access_points), name);
    if (g < earlier.groups.size() && access_points == earlier.access_points &&
        same_channels(group, earlier.groups[g])) {
      simplify(group);
      shared->factors.push_back(earlier.factors[g]);
      shared->peaks.push_back(earlier.peaks[g]);
    } else {
      for (; remembered < earlier.groups.size(); ++remembered) {
        for (Index i = 0; const auto& covariance : covariances(earlier.groups[remembered])) {
          known.remember(covariance, (*earlier.factors[remembered])[i++]);
        }
      }
      check_gains({group.link_gain->data(), size_t(group.link_gain->size())}, name);
      simplify(group);
      shared->factors.emplace_back(factorize(group, antennas, name, known));
      shared->peaks.push_back(peaks(group, *shared->factors.back(), access_points));
    }
    check_snr(group, shared->peaks.back(), name);
    shared->first_device.push_back(shared->first_device.back() + group.devices);
  }
  require_count("the number of devices", shared->first_device.back(), limits::devices);
  require_count("devices x choices x paths", shared->first_device.back() * signature.columns(),
                limits::devices);
  shared->signature = std::move(signature);
  shared->groups = std::move(groups);
  shared->access_points = std::move(access_points);
  shared_ = std::move(shared);
}

bool Model::isotropic() const {
  return std::all_of(groups().begin(), groups().end(), [](auto& g) { return g.isotropic(); });
}

}  // namespace grantfree
