#include <cmath>
#include <stdexcept>
#include <thread>

#include "check.hpp"
#include "grantfree/chi_square.hpp"
#include "grantfree/dimension.hpp"
#include "grantfree/monitor.hpp"

using namespace grantfree;

namespace {

bool close(double a, double b) { return std::abs(a - b) <= 1e-6 * std::abs(b); }

void test_chi_square() {
  const GeneralizedChiSquare law(Vector<double>{{6.0, 3.0, 1.0}});
  CHECK(close(law.cdf(20), 0.60020500));
  CHECK(close(law.sf(law.isf(1e-200)), 1e-200));
  CHECK(close(law.moment(1), 20));
}

void test_isotropic() {
  const Model model({Group(1000, 0.1, 1e4)}, 1, 150);
  const auto found = transitions(model);
  CHECK(found.size() == 1 && close(found[0].amp, 169.28856727) &&
        close(found[0].bayes, 136.405553));

  const auto points = fixed_points(model);
  CHECK(points.size() == 3 && points[0].stable && !points[1].stable);
  DimensionOptions limit;
  limit.large_system = true;
  CHECK(close(predict(model, limit).nmse, points[2].nmse));
  PredictionOptions optimum = limit;
  optimum.estimator = Estimator::bayes;
  CHECK(close(predict(model, optimum).nmse, points[0].nmse));
  CHECK(close(state_evolution(model).nmse.tail<1>()[0], points[2].nmse));

  const PhaseDiagram diagram =
      phase_diagram(model, {Parameter::pilot_length, Vector<double>{{150.0, 170.0}}},
                    {Parameter::power, Vector<double>::Ones(1)});
  CHECK(!diagram.optimal(0, 0) && diagram.optimal(1, 0));

  Targets targets;
  targets.channel_error = 0.01;
  CHECK(dimension(model, Parameter::pilot_length, targets, limit).value == 170);
}

void test_correlated_in_two_threads() {
  Matrix<Complex> first = Matrix<Complex>::Zero(3, 3), second = Matrix<Complex>::Ones(3, 3);
  first(0, 0) = 3;
  const Vector<double> gains = Vector<double>::LinSpaced(1000, 2e3, 4e3);
  const Model model({Group(1000, 0.1, gains, first), Group(1000, 0.1, 3e3, second)}, 3, 150);

  std::vector<Transition> found;
  std::thread other([&] { found = transitions(model); });
  const Prediction prediction = predict(model);
  other.join();
  CHECK(!found.empty() && fixed_points(model).size() >= 3);
  CHECK(close(free_entropy(model, prediction.noise_covariance()), prediction.free_entropy));
  const GroupPrediction& group = prediction.groups[0];
  CHECK(close(group.false_alarm(group.threshold_for(1e-3)), 1e-3));
  CHECK(close(group.channel_error().trace().real(), 9e3 * group.channel_nmse));

  PredictionOptions options;
  options.per_group = true;
  CHECK(predict(model, options).nmse > prediction.nmse);
}

void test_choices_and_paths() {
  // Two equal paths are twice the antennas with half the symbols.
  const Model paths({Group(1000, 0.05, 40.0)}, 4, 200, 1.0, 1, Signature{8, {0.5, 0.5}});
  const Model flat({Group(1000, 0.05, 20.0)}, 8, 100, 1.0, 1, Signature{8});
  PredictionOptions limit;
  limit.large_system = true;
  const Prediction one = predict(paths, limit), other = predict(flat, limit);
  CHECK(close(one.nmse, other.nmse));
  CHECK(one.groups[0].wrong_choice() > 0);
  CHECK(close(one.groups[0].wrong_choice(), other.groups[0].wrong_choice()));
  CHECK(vary(paths, Parameter::antennas, 2).columns() == 16);
  CHECK(!covers(Model({Group(10, 0.1)}, 1, 5, 1.0, 1, Signature{8, {1.0}, true})));
}

void test_misuse_throws() {
  bool thrown = false;
  try {
    vary(Model({Group(10, 0.1)}, 1, 5), Parameter::antennas, 0.5);
  } catch (const std::invalid_argument&) {
    thrown = true;
  }
  CHECK(thrown);
}

void test_a_monitor_sees_progress_and_cancels() {
  const Model model({Group(1000, 0.1, 1000.0)}, 2, 150);
  const Axis activities{Parameter::activity, Vector<double>::LinSpaced(100'000, 0.01, 0.2)};
  const Axis antennas{Parameter::antennas, Vector<double>::LinSpaced(100, 1, 100)};
  double seen = 0;
  try {
    const Monitor monitor([](double done) {
      if (done > 0) throw done;
    });
    phase_diagram(model, activities, antennas);
  } catch (const double done) {
    seen = done;
  }
  CHECK(seen > 0 && seen < 1);
  CHECK(predict(model).converged);
}

}  // namespace

int main() {
  test_chi_square();
  test_isotropic();
  test_correlated_in_two_threads();
  test_choices_and_paths();
  test_misuse_throws();
  test_a_monitor_sees_progress_and_cancels();
}
