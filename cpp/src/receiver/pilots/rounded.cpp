#include "receiver/pilots/rounded.hpp"

#include <cmath>
#include <numbers>

namespace grantfree::receiver {

using kernels::largest_short;
using kernels::Rounded;

namespace {

/// As for MatchedFilter. A vector along t holds twice as many symbols, and takes two products.
bool across(Index lanes, Index signals, Index length) {
  constexpr Index reduction = 8;  // What summing across lanes costs, in products.
  const auto vectors = [&](Index count) { return (count + lanes - 1) / lanes; };
  return vectors(signals) * length < signals * (2 * vectors((length + 1) / 2) + reduction);
}

}  // namespace

RoundedPilots::RoundedPilots(const Panel<float>& pilots)
    : rows(pilots.height(), pilots.width()),
      peak(largest_short * pilots.flat().abs().maxCoeff() + 1) {
  // Symbols of one size would all round the same way, and so scale the channel. Multiples of the
  // golden ratio spread their rounding evenly.
  const Panel<float> dither(1, pilots.width()), sum(1, pilots.width());
  for (Index k = 0; k < 2 * pilots.width(); ++k) {
    dither.flat()[k] = float(std::remainder(double(k) * std::numbers::phi, 1.0));
  }
  const kernels::Variant& variant = kernels::select();
  for (Index n = 0; n < pilots.height(); ++n) {
    variant.float32.combine(sum.flat().size(), largest_short, pilots.slice(n, 1).data, 1,
                            dither.flat().data(), sum.flat().data());
    variant.rounded.round({.from = sum, .to = rows.slice(n, 1)});
  }
}

RoundedFilter::RoundedFilter(const kernels::Variant& variant, Index signals, Index length)
    : variant_(variant),
      across_(across(variant.float32.lanes, signals, length)),
      rounded_(across_ ? length : 2 * signals, across_ ? 2 * signals : length),
      columns_(across_ ? length : 0, signals),
      scales_(1, signals),
      factors_(signals) {}

void RoundedFilter::prepare(const Panel<float>& signals) {
  // At the norm of the pilots, no part overflows, nor does any sum of products.
  variant_.float32.mix({.a = signals, .energy = factors_.data()});
  for (Index j = 0; j < factors_.size(); ++j) {
    const float step =
        std::max(std::sqrt(factors_[j]), tuning::rounding::least_norm) / largest_short;
    factors_[j] = 1 / step;
    scales_[0][j] = {step / largest_short, step / largest_short};
  }
  const auto round = variant_.rounded.round;
  if (across_) {
    variant_.float32.transpose({.from = signals, .weight = factors_.data(), .to = columns_});
    return round({.from = columns_, .form = Rounded::crossed, .to = rounded_});
  }
  for (Index j = 0; j < factors_.size(); ++j) {
    const Rows<float> from = signals.slice(j, 1);
    round({.from = from, .scale = factors_[j], .to = rounded_.slice(2 * j, 1)});
    round({.from = from,
           .scale = factors_[j],
           .form = Rounded::turned,
           .to = rounded_.slice(2 * j + 1, 1)});
  }
}

}  // namespace grantfree::receiver
