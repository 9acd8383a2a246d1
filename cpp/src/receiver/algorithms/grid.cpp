#include "receiver/algorithms/grid.hpp"

#include <numeric>

namespace grantfree::receiver {

template <class Real>
Grid<Real>::Grid(const Context& context, const ChannelPrior& prior, Index widest_rank)
    : algebra_(context.algebra<Real>()),
      width_(context.pilots.layout().width()),
      seen_(prior.gain.size(), widest_rank) {
  const Eigen::VectorXd peaks = prior.peaks();
  std::vector<Id> columns(width_);
  senders_.reserve(peaks.size() / width_);
  for (Id first = 0; first < peaks.size(); first += Id(width_)) {
    std::iota(columns.begin(), columns.end(), first);
    senders_.push_back(find_span<Real>(context.algebra<double>(), context.pilots, columns,
                                       peaks.segment(first, width_)));
  }
}

template <class Real>
auto Grid<Real>::make_scratch() const -> std::unique_ptr<Scratch> {
  return std::make_unique<Scratch>(
      Scratch{{std::max(width_, tile_size), seen_.width()}, {width_, seen_.width()}});
}

template <class Real>
void Grid<Real>::correlate(DeviceList devices, const MatchedFilter<Real>& filter,
                           const Scratch& scratch) const {
  const Index rank = filter.signals().height();
  for (Index i = 0; i < std::ssize(devices); i += width_) {
    const Sender& sender = senders_[devices[i] / width_];
    const Rows<Real> coordinates = scratch.coordinates.top(sender.basis.height()).left(rank);
    filter.apply(sender.basis, coordinates);
    expand(sender, coordinates, scratch.columns.slice(i, width_).left(rank));
  }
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
