#include "receiver/pilots/likeness.hpp"

#include <cmath>
#include <numeric>
#include <random>

namespace grantfree::receiver {
namespace {

using namespace tuning::likeness;

/// Two magnitudes of projections on random vectors, which twins share whatever their phases.
using Keys = std::vector<std::array<double, 2>>;

template <class Real>
std::vector<Likeness::Twin> find_twins(const Panel<Real>& rows, const Keys& keys) {
  std::vector<Id> order(keys.size()), firsts;
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](Id n) { return keys[n][0]; });
  std::vector<Likeness::Twin> twins;
  std::vector<bool> listed(keys.size());
  const auto pilot = [&](Id n) { return rows.matrix().row(n).template cast<Complex>(); };
  const auto joins = [&](Id n, Id first) {
    if (std::abs(keys[n][1] - keys[first][1]) > twin_distance) return false;
    const Complex phase = pilot(first).dot(pilot(n));
    if ((pilot(n) - phase * pilot(first)).norm() > twin_distance) return false;
    if (!listed[first]) twins.push_back({first, first, 1});
    listed[first] = true;
    twins.push_back({n, first, phase});
    return true;
  };
  for (const Id n : order) {
    bool joined = false;
    for (auto first = firsts.rbegin();
         !joined && first != firsts.rend() && keys[n][0] - keys[*first][0] <= twin_distance;
         ++first) {
      joined = joins(n, *first);
    }
    if (!joined) firsts.push_back(n);
  }
  std::ranges::sort(twins, {}, &Likeness::Twin::device);
  return twins;
}

}  // namespace

template <class Real>
Likeness::Likeness(const Panel<Real>& rows, const Eigen::VectorXd& norms, Layout layout) {
  const Index devices = rows.height(), length = rows.width(), sampled = std::min(devices, samples);
  kernels::Team alone(1);
  const MatchedFilter<Real> filter(Algebra<Real>(kernels::select(), alone), sampled + 2, length);
  auto probes = filter.signals().matrix();
  std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed)
  std::vector<Index> sample(sampled);
  for (Index j = 0; j < sampled; ++j) {
    const Index first = j * devices / sampled, end = (j + 1) * devices / sampled;
    sample[j] = first + Index(random() % (end - first));
    probes.row(j) = rows.matrix().row(sample[j]);
  }
  const auto uniform = [&] { return Real(random()) / Real(std::minstd_rand::max()) - Real(0.5); };
  for (Index j = sampled; j < probes.rows(); ++j) {
    for (auto& value : probes.row(j)) value = {uniform(), uniform()};
    probes.row(j).normalize();
  }
  filter.prepare();

  Eigen::VectorXd share = norms;
  for (Index n = 0; n < devices; n += layout.paths) share.segment(n, layout.paths).normalize();
  share = share.cwiseAbs2();

  const Panel<Real> overlaps(tile_size, probes.rows());
  Keys keys(devices);
  double peak = 0, total = 0, squares = 0, weight = 0;
  for (Index first = 0; first < devices; first += tile_size) {
    const Index count = std::min(tile_size, devices - first);
    filter.apply(rows.slice(first, count), overlaps.top(count));
    for (Index i = 0; i < count; ++i) {
      const auto square = [&](Index j) { return double(Eigen::numext::abs2(overlaps[i][j])); };
      const Id sender = layout.first(Id(first + i));
      for (Index j = 0; j < sampled; ++j) {
        if (sample[j] >= sender && sample[j] < sender + layout.width()) continue;
        const double both = share[first + i] * share[sample[j]];
        peak = std::max(peak, both * square(j));
        total += both * square(j);
        squares += both * square(j) * square(j);
        weight += both;
      }
      keys[first + i] = {std::sqrt(square(sampled)), std::sqrt(square(sampled + 1))};
    }
  }

  const double pairs = std::max<double>(1, sampled * (devices - layout.width()));
  coherent = peak > most_by_chance(pairs, length) || total * length > most_mean * weight;
  spread = squares * weight > (1 + least_real_spread) * total * total ? 2 : 1;
  twins = find_twins(rows, keys);

  std::vector<bool> shared(devices);
  for (const Twin& twin : twins) {
    if (layout.first(twin.device) != layout.first(twin.first)) shared[twin.first] = true;
  }
  std::erase_if(twins, [&](const Twin& twin) { return !shared[twin.first]; });
}

double Likeness::most_by_chance(double pairs, Index length) {
  // Of independent pilots, real ones overlap most: a square exceeds x with about (1 - x)^(T / 2).
  return std::max(-std::expm1(-2 * (std::log(pairs) + peak_margin) / length), least_peak);
}

template Likeness::Likeness(const Panel<float>&, const Eigen::VectorXd&, Layout);
template Likeness::Likeness(const Panel<double>&, const Eigen::VectorXd&, Layout);

}  // namespace grantfree::receiver
