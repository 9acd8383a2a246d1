#include "grantfree/prediction.hpp"

#include <algorithm>
#include <cmath>

#include "numerics/eigensolver.hpp"
#include "theory/arguments.hpp"
#include "theory/crowd.hpp"
#include "theory/loads.hpp"
#include "theory/report.hpp"
#include "theory/search.hpp"

namespace grantfree {
namespace {

PredictionOptions with_many_antennas(bool many_antennas) {
  PredictionOptions options;
  options.many_antennas = many_antennas;
  return options;
}

/// Products of gains and SNRs stay within the range of a double for these.
void require_noise(const char* name, double relative) {
  require_within(name, relative, 1e-30, 1e60);
}

void require_one_point(const Model& model) {
  require(!model.distributed(),
          "free_entropy takes no model with several access_points; a prediction has the value at "
          "its fixed point");
}

/// Names the effects that the theory of a finite cell leaves out, where they are known to matter.
std::string caveat_of(const Model& model, const Blocks& blocks) {
  // Some other pilot has a squared correlation above x with probability N (1 - x)^(T - 1).
  constexpr double confusing_correlation = 0.25;
  const Index pilots = model.devices() * model.choices();
  if (pilots * std::pow(1 - confusing_correlation, model.pilot_length() - 1) > 1) {
    return "Pilots this short resemble each other, and a receiver confuses them in pairs. With "
           "many antennas, its error rates can be several times these.";
  }
  constexpr double notable_leakage = 0.1;
  const auto leaks = [](const auto& block) { return block->groups()[0].leakage > notable_leakage; };
  if (std::ranges::any_of(blocks, leaks)) {
    return "Other groups leak in, and they vary more than noise does. False alarms can be several "
           "times these.";
  }
  return "";
}

}  // namespace

Prediction predict(const Model& model, const PredictionOptions& options) {
  const Traffic traffic(model, options.active);
  const Blocks blocks = partition(model, traffic.cohorts, options);
  std::vector<Solution> solutions;
  for (const auto& block : blocks) {
    solutions.push_back(options.estimator == Estimator::amp
                            ? amp_fixed_point(*block, model.pilot_length())
                            : phase_of(*block, model.pilot_length()).bayes);
  }
  const auto loads = [&](const Block& block, const Solution& mean) {
    return finite_loads(traffic, block, mean, options.estimator);
  };
  Prediction prediction =
      report(model, blocks, solutions, options.large_system ? LoadsOf() : loads);
  if (!options.large_system) prediction.caveat = caveat_of(model, blocks);
  return prediction;
}

std::vector<Prediction> fixed_points(const Model& model, const PredictionOptions& options) {
  const Blocks blocks = partition(model, options);
  std::vector<std::vector<Solution>> choices;
  std::vector<std::vector<bool>> stability;
  std::size_t count = 1;
  for (const auto& block : blocks) {
    choices.push_back(all_fixed_points(*block, model.pilot_length()));
    stability.emplace_back();
    for (const Solution& choice : choices.back()) {
      stability.back().push_back(stable(*block, choice));
    }
    count *= choices.back().size();
    require(count <= most_fixed_points, "model has at least ", count,
            " fixed points; the limit is ", most_fixed_points,
            ". Its groups are independent, so ask for each by itself");
  }

  // Blocks are independent, so every combination of their fixed points is one of the model's.
  std::vector<Prediction> points;
  for (std::size_t combination = 0; combination < count; ++combination) {
    std::vector<const Solution*> solutions;
    bool all_stable = true;
    for (std::size_t b = 0, rest = combination; b < blocks.size(); rest /= choices[b++].size()) {
      solutions.push_back(&choices[b][rest % choices[b].size()]);
      all_stable = all_stable && stability[b][rest % choices[b].size()];
    }
    points.emplace_back(report(model, blocks, solutions)).stable = all_stable;
  }
  std::ranges::sort(points, {}, &Prediction::noise);
  return points;
}

Trajectory state_evolution(const Model& model, Index iterations, bool informed,
                           const PredictionOptions& options) {
  require_count("iterations", iterations, 1'000'000);
  const Index groups = std::ssize(model.groups());
  require_count("iterations times groups", iterations * groups, limits::elements / 20);
  const Blocks blocks = partition(model, options);
  const double length = model.pilot_length();
  std::vector<Solution> states, limits;
  for (const auto& block : blocks) {
    states.push_back({informed ? block->informed() : block->uninformed(length), length, 0});
    limits.push_back(relax(*block, length, states.back().point));
  }

  Trajectory path;
  path.limit = report(model, blocks, limits);
  double noise = model.noise_variance();
  for (const auto& block : blocks) {
    const Point point = block->informed();
    for (std::size_t m = 0; !informed && m < point.groups.size(); ++m) {
      const BlockGroup& group = block->groups()[m];
      noise += group.gains.energy() * load_of(group, point.groups[m]).energy.sum() /
               model.antennas() / length;
    }
  }
  Matrix<double> rows(iterations, 3 + groups);
  Index count = 0;
  while (count < iterations && !path.converged) {
    const Prediction now = report(model, blocks, states);
    auto row = rows.row(count++);
    row.head<3>() << now.nmse, std::exchange(noise, now.noise), now.free_entropy;
    for (Index g = 0; g < groups; ++g) row[3 + g] = now.groups[g].nmse;
    path.converged = path.limit.converged;
    for (std::size_t b = 0; b < blocks.size(); ++b) {
      Point& point = states[b].point;
      if (distance(point, limits[b].point) < 1e-8 + limits[b].uncertainty) continue;
      point = blocks[b]->at(point.next(length), point);
      path.converged = false;
    }
  }
  path.nmse = rows.col(0).head(count);
  path.noise = rows.col(1).head(count);
  path.free_entropy = rows.col(2).head(count);
  path.group_nmse = rows.topRightCorner(count, groups);
  return path;
}

Vector<double> free_entropy_curve(const Model& model, const Vector<double>& noise,
                                  bool many_antennas) {
  require_one_point(model);
  const Blocks blocks = partition(model, with_many_antennas(many_antennas));
  Vector<double> values(noise.size());
  for (Index i = 0; i < noise.size(); ++i) {
    const double level = noise[i] / model.noise_variance(), precision = 1 / level;
    require_noise("noise_covariance over noise_variance", level);
    // The blocks need not fill the space, so the penalty is counted over the antennas instead.
    double total = -(precision - 1 - std::log(precision)) * model.antennas() * model.pilot_length();
    for (const auto& block : blocks) total += block->at(level * block->identity()).free_entropy(0);
    values[i] = total / model.devices();
  }
  return values;
}

double free_entropy(const Model& model, const Matrix<Complex>& noise_covariance,
                    bool many_antennas) {
  require_one_point(model);
  const Index antennas = model.antennas();
  require(noise_covariance.rows() == antennas && noise_covariance.cols() == antennas,
          "noise_covariance has shape (", noise_covariance.rows(), ", ", noise_covariance.cols(),
          "); expected (antennas, antennas) = (", antennas, ", ", antennas, ")");
  require(noise_covariance.allFinite(),
          "noise_covariance holds NaN or infinity; expected finite values");
  const double corner = noise_covariance(0, 0).real();
  if (noise_covariance == corner * Matrix<Complex>::Identity(antennas, antennas)) {
    return free_entropy_curve(model, Vector<double>::Constant(1, corner), many_antennas)[0];
  }

  const Matrix<Complex> given = noise_covariance * (1 / model.noise_variance());
  const Matrix<Complex> noise = 0.5 * (given + given.adjoint());
  require((given - noise).norm() <= 1e-5 * given.norm(),
          "noise_covariance differs from its conjugate transpose; expected a Hermitian matrix");
  Eigensolver solver(antennas);
  solver.compute(noise);
  for (const double value : solver.values()) {
    require_noise("an eigenvalue of noise_covariance over noise_variance", value);
  }
  const Point point =
      whole_block(model, with_many_antennas(many_antennas))->at(flatten(Dense(noise)));
  return point.free_entropy(model.pilot_length()) / model.devices();
}

}  // namespace grantfree
