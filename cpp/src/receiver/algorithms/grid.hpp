#pragma once

#include "receiver/channels/denoiser.hpp"
#include "receiver/pilots/span.hpp"

namespace grantfree::receiver {

/// AMP's view of senders whose choices are alike, as those of a grid of offsets are. A sender's
/// columns then span few dimensions: F = U B^T with an orthonormal U. Its products go through U,
/// and each choice is judged without any of the sender's own signal.
///
/// All lists have whole senders, and each thread has its own `Scratch`.
template <class Real>
class Grid {
 public:
  struct Scratch {
    Panel<Real> columns;      ///< A row for each column of a list.
    Panel<Real> coordinates;  ///< A row for each dimension of a sender.
  };

  Grid(const Context& context, const ChannelPrior& prior, Index widest_rank);
  std::unique_ptr<Scratch> make_scratch() const;

  /// Writes f^H O to the scratch's columns.
  void correlate(DeviceList devices, const MatchedFilter<Real>& filter,
                 const Scratch& scratch) const;
  /// Writes F^H F `centre` to the senders' rows of `seen()`. Only the `awake` columns of `centre`
  /// may be other than zero.
  template <class Awake>
  void see(DeviceList devices, Index rank, const Panel<Real>& centre, Awake awake,
           const Scratch& scratch) const {
    for (Index i = 0; i < std::ssize(devices); i += width_) {
      if (std::ranges::none_of(devices.subspan(i, width_), awake)) {
        seen_.clear(devices[i], width_);
        continue;
      }
      const Sender& sender = senders_[devices[i] / width_];
      const Rows<Real> coordinates = scratch.coordinates.top(sender.basis.height()).left(rank);
      reduce(sender, centre.slice(devices[i], width_).left(rank), coordinates);
      expand(sender, coordinates, seen_.slice(devices[i], width_).left(rank));
    }
  }
  const Panel<Real>& seen() const { return seen_; }

  /// Adds one sender's signal, which is in the scratch's columns from `row`, to the sums of its
  /// group. Its posterior variance is that of its columns, plus their means' energy, less that of
  /// their sum.
  void accumulate(Id first, Index row, const Scratch& scratch, Denoiser<Real>& denoiser,
                  GroupSums<Real>& sums) const;

 private:
  using Sender = Span<Real>;  ///< The transpose of U, and B.

  void reduce(const Sender& sender, const Rows<Real>& columns, const Rows<Real>& out) const {
    algebra_.multiply({.a = sender.coefficients, .form = Form::transpose, .b = columns, .c = out});
  }
  void expand(const Sender& sender, const Rows<Real>& coordinates, const Rows<Real>& out) const {
    algebra_.multiply(
        {.a = sender.coefficients, .form = Form::conjugate, .b = coordinates, .c = out});
  }

  Algebra<Real> algebra_;
  Index width_;
  std::vector<Sender> senders_;
  Panel<Real> seen_;
};

}  // namespace grantfree::receiver
