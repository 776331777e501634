#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "sparsegs/grm.hpp"
#include "workers.hpp"

namespace sparsegs::grm {

inline double entries(const Inputs& inputs) {
  return static_cast<double>(inputs.samples) * static_cast<double>(inputs.markers);
}

/// Calls job(value), where value(sample, marker) reads `inputs` in whatever storage it has.
template <class Job>
void with_reader(const Inputs& inputs, const Job& job) {
  const auto dense = [&](const auto* data) {
    job([data, inputs](Index i, Index k) -> double {
      return data[i * inputs.sample_stride + k * inputs.marker_stride];
    });
  };
  if (inputs.storage == Storage::kFloat32) {
    dense(static_cast<const float*>(inputs.data));
  } else if (inputs.storage == Storage::kFloat64) {
    dense(static_cast<const double*>(inputs.data));
  } else {
    job([bytes = static_cast<const std::uint8_t*>(inputs.data), inputs](Index i, Index k) {
      return inputs.coding[(bytes[k * inputs.marker_stride + i / 4] >> (2 * (i % 4))) & 3];
    });
  }
}

struct Range {
  Index begin;
  Index end;
  [[nodiscard]] Index size() const { return end - begin; }
};

/// Decimal counts are multiples of one over this, and their raw scores at most 1,000 such steps.
constexpr double steps_per_allele(int ploidy) {
  return ploidy <= 2 ? 1000 : ploidy <= 20 ? 100 : 0;
}

/// What decides how a matrix is best multiplied.
struct Summary {
  double missing_share = 0;
  /// No count is missing, and each is a whole number of steps to the precision of its storage.
  bool decimal = false;
};

/// Each marker's sum of allele counts and its number of calls.
struct Totals {
  std::vector<double> sums;
  std::vector<double> calls;
  Summary summary;
};

/// Throws unless `inputs` holds allele counts from 0 to `ploidy`.
Totals checked_totals(const Inputs& inputs, int ploidy, const Workers& workers);

/// For inputs of any kind: the share of missing calls if they are packed, and otherwise nothing.
Summary summarize(const Inputs& inputs, const Workers& workers);

/// Turns allele counts into the entries of Z, and markers into the entries of W.
class Scores {
 public:
  Scores(Effect effect, const Totals& training, const GrmOptions& options);
  /// For inputs of any kind: a value's score is its distance from `centers`, and weights are 1.
  Scores(const Inputs& training, std::vector<double> centers, const Workers& workers);

  /// The uncentred score of an allele count; NaN for NaN.
  [[nodiscard]] double raw(double count) const {
    if (effect_ == Effect::kAdditive) return count - 0.5 * ploidy_;
    if (std::isnan(count)) return count;
    const double whole = std::min(static_cast<int>(count), ploidy_ - 1);
    return (whole * (ploidy_ - whole) + (count - whole) * (ploidy_ - 2 * whole - 1)) * per_pair_;
  }
  /// The entry of Z for an allele count at a marker.
  [[nodiscard]] double operator()(double count, Index marker) const {
    return (std::isnan(count) ? expected(marker) : raw(count)) - center(marker);
  }
  [[nodiscard]] double expected(Index marker) const { return expected_[marker]; }
  [[nodiscard]] double center(Index marker) const { return centered_ ? expected_[marker] : 0; }
  /// A marker's weight over the matrix's denominator.
  [[nodiscard]] double weight(Index marker) const { return weights_[marker]; }
  [[nodiscard]] bool equal_weights() const { return equal_weights_; }
  [[nodiscard]] int ploidy() const { return ploidy_; }
  [[nodiscard]] Index markers_used() const { return markers_used_; }
  [[nodiscard]] Effect effect() const { return effect_; }
  /// Of the training samples.
  [[nodiscard]] Summary summary() const { return summary_; }

 private:
  [[nodiscard]] double variance(double frequency) const;

  Effect effect_ = Effect::kAdditive;
  int ploidy_;
  double per_pair_ = 0;
  bool centered_ = true;
  bool equal_weights_ = true;
  Summary summary_;
  Index markers_used_ = 0;
  std::vector<double> expected_;
  std::vector<double> weights_;
};

}  // namespace sparsegs::grm
