#pragma once

#include "receiver/channels/denoiser.hpp"

namespace grantfree::receiver {

/// Lets the devices of an isotropic model take turns within a sweep of AMP. Each turn sees the
/// score and the noise as the turns before it have left them, which saves up to a third of the
/// sweeps.
///
/// The devices of a turn that saw the score O' send the message F X - G O'. The score is Y less all
/// messages, over the noise S, so it follows from how those have changed since the last sweep.
template <class Real>
class Turns {
 public:
  /// Unless they are `allowed`, all devices share one turn.
  Turns(const Algebra<Real>& algebra, const Prior& prior, Index length, bool allowed)
      : algebra_(algebra),
        senders_(prior.senders()),
        width_(prior.layout().width()),
        length_(double(length)) {
    for (Index turn = 1; allowed && turn < tuning::amp::most_turns; ++turn) {
      last_.push_back({{prior.channels.columns(), length}});
    }
  }

  /// Starts a run, in which the devices count as noise with these powers.
  void reset(const Prior& prior, const Eigen::VectorXd& power) {
    const double active = prior.activity.expected() * prior.layout().paths;
    count_ = std::clamp<Index>(Index(std::sqrt(active / tuning::amp::turn_cost)), 1,
                               std::ssize(last_) + 1);
    double total = 0;
    for (Index turn = 0; turn + 1 < count_; ++turn) {
      last_[turn].messages.clear();
      last_[turn].noise = total += devices(turn).of(power).sum() / length_;
    }
  }

  Index count() const { return count_; }
  DeviceSpan devices(Index turn) const {
    const auto edge = [&](Index before) { return Id(senders_ * before / count_ * width_); };
    return {edge(turn), edge(turn + 1) - edge(turn)};
  }

  /// What a sweep starts from, and the share of each change that damping lets through.
  struct Start {
    const Panel<Real>& score;
    double noise, share;
  };

  /// Ends a turn that saw the score `seen`, and moves that on for the next. Returns its noise.
  /// After the last turn, `seen` and the sums are as if all had seen the start.
  double pass(Index turn, const Start& start, const Panel<Real>& seen, GroupSums<Real>& sums) {
    const double before = turn == 0 ? 0 : variance_;
    variance_ = sums.variance / length_;
    if (turn + 1 == count_) {
      algebra_.sum({{1, sums.signal}, {before - variance_, seen}, {variance_, start.score}},
                   sums.signal);
      algebra_.scale(1, start.score, seen);
      return start.noise;
    }
    algebra_.add(sums.signal, before - variance_, seen, sums.signal);
    Total& last = last_[turn];
    const double total = variance_ + sums.dormant_power / length_;
    const double noise = start.noise + start.share * (total - std::exchange(last.noise, total));
    algebra_.sum({{start.noise / noise, start.score},
                  {start.share / noise, last.messages},
                  {-start.share / noise, sums.signal}},
                 seen);
    algebra_.scale(1, sums.signal, last.messages);
    return noise;
  }

 private:
  /// Of a turn and all before it.
  struct Total {
    Panel<Real> messages;
    double noise = 0;
  };

  Algebra<Real> algebra_;
  Index senders_, width_, count_ = 1;
  double length_;
  double variance_ = 0;      ///< G of this sweep's turns so far.
  std::vector<Total> last_;  ///< From the last sweep, for all turns but the final one.
};

}  // namespace grantfree::receiver
