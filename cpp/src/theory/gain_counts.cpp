#include "theory/gain_counts.hpp"

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

namespace grantfree {
namespace {

/// A range is 0.1 to 0.2 % wide, so Gauss's rule follows even the tenth power of the gain to 1e-10.
constexpr int bits_per_octave = 9;

/// The exponent and the leading bits, which rise with a positive number.
Index range_of(double gain) {
  constexpr int dropped = std::numeric_limits<double>::digits - 1 - bits_per_octave;
  return static_cast<Index>(std::bit_cast<std::uint64_t>(gain) >> dropped);
}

/// The first three moments of the gains in a range, relative to the first of them.
class Range {
 public:
  void add(double gain) {
    if (count_++ == 0) origin_ = gain;
    const double x = (gain - origin_) / origin_;
    first_ += x;
    second_ += x * x;
    third_ += x * x * x;
  }

  /// The two points that have these moments, or the one.
  void append_to(std::vector<double>& gains, std::vector<double>& devices) const {
    if (count_ == 0) return;
    const auto append = [&](double x, double share) {
      gains.push_back(origin_ + origin_ * x);
      devices.push_back(share * count_);
    };
    const double mean = first_ / count_, variance = second_ / count_ - mean * mean;
    if (variance <= 0) return append(mean, 1);
    const double shift = (third_ / count_ - mean * (3 * variance + mean * mean)) / (2 * variance);
    const double reach = std::sqrt(variance + shift * shift);
    append(mean + shift - reach, (reach + shift) / (2 * reach));
    append(mean + shift + reach, (reach - shift) / (2 * reach));
  }

 private:
  double count_ = 0, origin_ = 0, first_ = 0, second_ = 0, third_ = 0;
};

}  // namespace

GainCounts count_gains(Index devices, const Eigen::Ref<const Vector<double>>& gain) {
  const double largest = gain.maxCoeff(),
               least = (gain.array() > 0).select(gain, largest).minCoeff();
  const Index lowest = range_of(least), count = range_of(largest) - lowest + 1;
  if (gain.size() <= 2 * count) {
    return {gain,
            Vector<double>::Constant(gain.size(), static_cast<double>(devices) / gain.size())};
  }
  std::vector<Range> ranges(count);
  Index unheard = 0;
  for (const double value : gain) {
    if (value > 0) {
      ranges[range_of(value) - lowest].add(value);
    } else {
      ++unheard;
    }
  }
  std::vector<double> gains, counts;
  if (unheard > 0) gains = {0}, counts = {static_cast<double>(unheard)};
  for (const Range& range : ranges) range.append_to(gains, counts);
  return {Vector<double>::Map(gains.data(), std::ssize(gains)),
          Vector<double>::Map(counts.data(), std::ssize(counts))};
}

}  // namespace grantfree
