#include "receiver/pilots/rounded.hpp"

#include <cmath>
#include <cstring>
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

/// Pilots in 8 bits are unsigned, and this stands for zero.
constexpr int byte_bias = 128;

/// Whether a step is fine enough for vectors of the norm `largest_short`.
bool resolves(float step, Index length) {
  return step * std::sqrt(2.0 * length) <= tuning::rounding::coarsest_byte * largest_short;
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
    const kernels::Term<float> terms[] = {{largest_short, pilots.slice(n, 1).data},
                                          {1, dither.flat().data()}};
    variant.float32.combine(sum.flat().size(), terms, std::ssize(terms), sum.flat().data());
    variant.rounded.round({.from = sum, .to = rows.slice(n, 1)});
  }
  if (!variant.rounded.bytes.fast || !resolves(peak / 127, rows.width())) return;
  bytes = {rows.height(), (rows.width() + 1) / 2};
  byte_step = variant.rounded.narrow({.from = rows, .bias = byte_bias, .to = bytes});
}

RoundedFilter::RoundedFilter(const kernels::Variant& variant, const RoundedPilots& pilots,
                             Index first, Index signals, bool bytes)
    : variant_(variant),
      pilots_(pilots),
      first_(first),
      across_(across(variant.float32.lanes, signals, pilots.rows.width())),
      narrowing_(bytes && pilots.bytes.height() > 0),
      shorts_(operand(variant.rounded.shorts, signals, pilots.rows.width())),
      bytes_(operand(variant.rounded.bytes, signals, pilots.bytes.width())),
      columns_(across_ ? pilots.rows.width() : 0, signals),
      blank_(1, pilots.bytes.width()),
      factors_(signals) {
  std::memset(blank_.flat().data(), byte_bias, blank_.flat().size() * sizeof(kernels::Short));
}

RoundedFilter::Operand RoundedFilter::operand(const kernels::Correlators& correlators,
                                              Index signals, Index length) const {
  return {.signals{across_ ? length : 2 * signals, across_ ? 2 * signals : length},
          .scales{1, signals},
          .offsets{1, signals},
          .correlate = across_ ? correlators.across : correlators.along};
}

void RoundedFilter::prepare(const Panel<float>& signals) {
  round(signals);
  narrowed_ = narrowing_ && narrow();
}

void RoundedFilter::apply(DeviceList devices, const Rows<float>& out) const {
  shorts_.apply(pilots_.rows.pick(devices, first_), out);
}

void RoundedFilter::glance(DeviceList devices, const Rows<float>& out) const {
  narrowed_ ? bytes_.apply(pilots_.bytes.pick(devices, first_), out) : apply(devices, out);
}

bool RoundedFilter::narrow() {
  const float step =
      variant_.rounded.narrow({.from = shorts_.signals, .crossed = across_, .to = bytes_.signals});
  bytes_.scales.flat() = step * pilots_.byte_step * shorts_.scales.flat();
  bytes_.offsets.clear();
  bytes_.apply(blank_, bytes_.offsets);
  return resolves(step, pilots_.rows.width());
}

void RoundedFilter::round(const Panel<float>& signals) {
  // At the norm of the pilots, no part overflows, nor does any sum of products.
  variant_.float32.mix({.a = signals, .energy = factors_.data()});
  for (Index j = 0; j < factors_.size(); ++j) {
    const float step =
        std::max(std::sqrt(factors_[j]), tuning::rounding::least_norm) / largest_short;
    factors_[j] = 1 / step;
    shorts_.scales[0][j] = {step / largest_short, step / largest_short};
  }
  const auto round = variant_.rounded.round;
  if (across_) {
    variant_.float32.transpose({.from = signals, .weight = factors_.data(), .to = columns_});
    return round({.from = columns_, .form = Rounded::crossed, .to = shorts_.signals});
  }
  for (Index j = 0; j < factors_.size(); ++j) {
    const Rows<float> from = signals.slice(j, 1);
    round({.from = from, .scale = factors_[j], .to = shorts_.signals.slice(2 * j, 1)});
    round({.from = from,
           .scale = factors_[j],
           .form = Rounded::turned,
           .to = shorts_.signals.slice(2 * j + 1, 1)});
  }
}

}  // namespace grantfree::receiver
