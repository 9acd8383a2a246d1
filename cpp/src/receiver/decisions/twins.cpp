#include "receiver/decisions/twins.hpp"

#include <cmath>
#include <limits>
#include <map>
#include <tuple>

namespace grantfree::receiver {

using Twin = Likeness::Twin;

namespace {

/// The twins whose choices have twins for all their paths. Two of them have the same `first` if
/// they are the same path of choices that agree in all.
std::vector<Twin> whole_twins(const Pilots& pilots) {
  const Id paths = pilots.layout().paths;
  const std::vector<Twin> all = pilots.twins();
  std::vector<Twin> whole;
  std::map<std::vector<Id>, Id> choices;
  const auto choice_of = [&](const Twin& twin) { return twin.device / paths; };
  for_each_run(std::span(all), choice_of, [&](std::span<const Twin> own) {
    if (std::ssize(own) < paths) return;
    std::vector<Id> firsts(own.size());
    std::ranges::transform(own, firsts.begin(), &Twin::first);
    for (Id first = choices.emplace(firsts, own[0].device).first->second; const Twin& twin : own) {
      whole.push_back({twin.device, first++, twin.phase});
    }
  });
  return whole;
}

}  // namespace

Twins::Twins(const Pilots& pilots, const Prior& prior) : channel_(prior.channels.columns()) {
  const auto& channels = prior.channels;
  const auto factor = [&](const Twin& twin) -> const Matrix<Complex>& {
    return channels.groups[channels.group_of[twin.device]].factor;
  };
  const auto kind = [&](const Twin& twin) {
    const Complex corner = factor(twin).size() > 0 ? factor(twin)(factor(twin).rows() - 1, 0) : 0;
    return std::tuple(twin.first, prior.activity.log_odds(twin.device), factor(twin).size(),
                      corner.real(), corner.imag());
  };
  const auto same_links = [&](const Twin& a, const Twin& b) {
    const auto same = [](const Link& one, const Link& other) {
      return one.layer == other.layer &&
             std::abs(one.share / other.share - 1) <= tuning::likeness::twin_distance;
    };
    const auto& network = channels.network;
    return !network || std::ranges::equal(network->links(a.device), network->links(b.device), same);
  };
  const auto alike = [&](const Twin& a, const Twin& b) {
    return kind(a) == kind(b) && same_links(a, b) && factor(a) == factor(b) &&
           channels.gain[b.device] <=
               channels.gain[a.device] * (1 + tuning::likeness::twin_distance);
  };
  std::vector<Twin> twins = whole_twins(pilots);
  std::ranges::sort(twins, {}, [&](const Twin& twin) {
    return std::pair(kind(twin), channels.gain[twin.device]);
  });
  for (const Twin& twin : twins) {
    if (sets_.empty() || !alike(sets_.back().front(), twin)) sets_.emplace_back();
    sets_.back().push_back(twin);
  }
  std::erase_if(sets_, [&](const auto& set) {
    return set.size() == 1 || std::isinf(prior.activity.log_odds(set[0].device));
  });
  for (const auto& set : sets_) {
    for (const Twin& twin : set) senders_.push_back(prior.layout().first(twin.device));
  }
  std::ranges::sort(senders_);
  senders_.erase(std::unique(senders_.begin(), senders_.end()), senders_.end());
  if (!sets_.empty()) active_ = silent_ = Eigen::VectorXd::Zero(prior.devices());
}

void Twins::equalize(const Context& context, const Prior& prior, Posterior& posterior) {
  if (!posterior.has_channels() || sets_.empty()) return;
  const Layout layout = prior.layout();
  const Id width = layout.width();
  const auto log_odds = [&](Id n) { return prior.activity.log_odds(n) - std::log(layout.choices); };
  for (const Id n : senders_) {
    const double llr = prior.activity.sender_llr(&posterior.llr[n]);
    silent_.segment(n, width).setConstant(-log_sum(0, llr + prior.activity.log_odds(n)));
    active_.segment(n, width) =
        silent_[n] + (posterior.llr.segment(n, width).array() + log_odds(n));
  }
  for (const auto& set : sets_) {
    // The logs of the summed probabilities.
    double active = -std::numeric_limits<double>::infinity(), silent = active;
    for (const Twin& twin : set) {
      active = log_sum(active, active_[twin.device]);
      silent = log_sum(silent, silent_[twin.device]);
    }
    // The mean and the variance of the mixture of their channels.
    double variance = 0;
    const auto mix = [&](const auto& rows) {
      const auto weight = [&](const Twin& twin) { return std::exp(active_[twin.device] - active); };
      const auto channel = [&](const Twin& twin) {
        return twin.phase * rows.matrix().row(twin.device).transpose().template cast<Complex>();
      };
      channel_.setZero();
      for (const Twin& twin : set) channel_ += weight(twin) * channel(twin);
      for (const Twin& twin : set) {
        variance +=
            weight(twin) * (posterior.variance[twin.device] +
                            prior.channels.antenna_power(twin.device, channel(twin) - channel_));
      }
    };
    std::visit(mix, posterior.channels);
    for (const Twin& twin : set) {
      active_[twin.device] = active - std::log(set.size());
      silent_[twin.device] = silent - std::log(set.size());
      posterior.set_channel(twin.device, channel_.data(), std::conj(twin.phase));
      posterior.variance[twin.device] = variance;
    }
  }
  for (const Id n : senders_) {
    const auto active = active_.segment(n, width).array();
    const double left = 1 - active.exp().sum() / layout.paths;
    const double silent = left > tuning::likeness::least_silence
                              ? std::log(left)
                              : std::min(silent_.segment(n, width).maxCoeff(),
                                         std::log(tuning::likeness::least_silence));
    posterior.llr.segment(n, width) = active - silent - log_odds(n);
  }
  prior.activity.probabilities(context.algebra<double>(), posterior.llr, posterior.probability);
}

}  // namespace grantfree::receiver
