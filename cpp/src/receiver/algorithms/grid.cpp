#include "receiver/algorithms/grid.hpp"

namespace grantfree::receiver {

template <class Real>
Grid<Real>::Grid(const Context& context, const ChannelPrior& prior, Index widest_rank)
    : algebra_(context.algebra<Real>()),
      width_(context.pilots.layout().width()),
      seen_(prior.gain.size(), widest_rank) {
  const Algebra<double> exact = context.algebra<double>();
  const Index length = context.pilots.length(), most = std::min(width_, length);
  const Panel<double> rest(width_, length), basis(most, length), overlaps(most, width_);
  Eigen::VectorXd left(width_);
  senders_.reserve(prior.gain.size() / width_);
  for (Index first = 0; first < prior.gain.size(); first += width_) {
    // Gram-Schmidt takes the column with the most power left, until what is left is negligible.
    const Eigen::VectorXd power =
        prior.gain.segment(first, width_) * prior.groups[prior.group_of[first]].peak();
    const double least =
        std::min(tuning::mode_below_channel * power.maxCoeff(), tuning::mode_below_noise);
    for (Index i = 0; i < width_; ++i) context.pilots.copy(first + i, rest[i]);
    Index rank = 0;
    for (Index next = 0; rank < most; ++rank) {
      exact.mix({.a = rest, .energy = left.data()});
      if (left.cwiseProduct(power).maxCoeff(&next) <= least && rank > 0) break;
      basis.matrix().row(rank) = rest.matrix().row(next).normalized();
      exact.dots({.a = basis.slice(rank, 1), .b = rest, .c = overlaps.slice(rank, 1)});
      exact.multiply({.a = overlaps.slice(rank, 1),
                      .form = Form::transpose,
                      .b = basis.slice(rank, 1),
                      .c = rest,
                      .scale = -1,
                      .add = true});
    }
    const Sender& sender = senders_.emplace_back(Sender{{rank, length}, {width_, rank}});
    sender.basis.matrix() = basis.matrix().topRows(rank).cast<std::complex<Real>>();
    sender.coefficients.matrix() =
        overlaps.matrix().topRows(rank).transpose().cast<std::complex<Real>>();
  }
}

template <class Real>
auto Grid<Real>::make_scratch() const -> Scratch {
  return {{std::max(width_, tile_size), seen_.width()}, {width_, seen_.width()}};
}

template <class Real>
void Grid<Real>::accumulate(Id first, Index row, const Scratch& scratch, Denoiser<Real>& denoiser,
                            GroupSums<Real>& sums) const {
  const Sender& sender = senders_[first / width_];
  const Index rank = sums.signal.height();
  const Rows<Real> signals = scratch.columns.slice(row, width_).left(rank),
                   coordinates = scratch.coordinates.top(sender.basis.height()).left(rank);
  reduce(sender, signals, coordinates);
  algebra_.multiply({.a = coordinates,
                     .form = Form::transpose,
                     .b = sender.basis,
                     .c = sums.signal,
                     .add = true});
  denoiser.tally_outer(signals, 1, sums);
  denoiser.tally_outer(coordinates, -1, sums);
}

template class Grid<float>;
template class Grid<double>;

}  // namespace grantfree::receiver
