#include "receiver/pilots/rounded.hpp"

namespace grantfree::receiver {

using kernels::largest_short;
using kernels::Rounded;

RoundedPilots::RoundedPilots(const Panel<float>& pilots)
    : rows(pilots.height(), pilots.width()), peak(largest_short * pilots.flat().abs().maxCoeff()) {
  kernels::select().rounded.round({.from = pilots, .scale = largest_short, .to = rows});
}

RoundedFilter::RoundedFilter(const kernels::Variant& variant, Index signals, Index length)
    : variant_(variant),
      across_(kernels::filters_across(variant.float32.lanes, signals, length)),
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
    for (Index t = 0; t < columns_.height(); ++t) {
      std::complex<float>* to = columns_[t];
      for (Index j = 0; j < factors_.size(); ++j) to[j] = factors_[j] * signals[j][t];
    }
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
