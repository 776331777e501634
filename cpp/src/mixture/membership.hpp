#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <cstdint>
#include <vector>

#include "mixture/parts.hpp"
#include "mixture/prior.hpp"
#include "random.hpp"

namespace sparsegs::mixture {

/// The part of the mixture that each marker is in, and the shares of the parts.
///
/// Medium and large effects are *sizeable*. A locus that is not among the markers takes several of
/// its neighbours to stand for it, so sizeable effects are expected in clusters: each run of kRun
/// markers has its own share of them, which is Beta(c q, c (1 - q)) around the overall share q.
/// Those shares are integrated out.
class Membership {
 public:
  Membership(const Prior& prior, Index markers);

  /// The prior odds that a marker is sizeable, given the others in its run.
  [[nodiscard]] float sizeable_odds(Index marker) const {
    const Index run = marker / kRun;
    const auto others = static_cast<float>(in_runs_[run] - (is_sizeable(parts_[marker]) ? 1 : 0));
    const auto room = static_cast<float>(run_size(run) - 1);
    return (pull_ + others) / (push_ + (room - others));
  }
  void assign(Index marker, int part) {
    in_runs_[marker / kRun] += (is_sizeable(part) ? 1 : 0) - (is_sizeable(parts_[marker]) ? 1 : 0);
    parts_[marker] = static_cast<std::uint8_t>(part);
  }

  /// Each part's share of the sizeable markers, if it is one of theirs, or else of the others.
  [[nodiscard]] Shares shares_within() const { return {1 - small_, small_, 1 - large_, large_}; }
  /// Each part's share of all markers.
  [[nodiscard]] Shares shares() const;

  /// Draws the shares, given the parts.
  void draw_shares(Random& random);
  /// Moves the shares toward the mode of their posterior, given the chances of the last sweep.
  void settle_shares(const PartChances& chances);

 private:
  static constexpr Index kRun = 20;

  static bool is_sizeable(int part) { return part >= kFirstSizeablePart; }
  [[nodiscard]] Index run_size(Index run) const {
    return std::min<Index>(kRun, length(parts_) - run * kRun);
  }
  void set_sizeable(double share);

  const Prior* prior_;
  std::vector<std::uint8_t> parts_;
  /// The number of sizeable markers in each run.
  std::vector<int> in_runs_;
  /// The shares: q, the large among the sizeable, and the small among the others.
  double sizeable_ = 0;
  double large_;
  double small_;
  /// c q and c (1 - q).
  float pull_ = 0;
  float push_ = 0;
};

}  // namespace sparsegs::mixture
