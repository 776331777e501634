#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <utility>

#include "loss/loss.hpp"
#include "matrix/matrix.hpp"

namespace sparsegs {
namespace {

// Added to the unit diagonal of the normal equations. It is just above their rounding error, and
// sets to zero an effect that a fold's training records say nothing about.
constexpr double kJitter = 1e-6;

class RegressionLoss final : public Loss {
 public:
  RegressionLoss(const std::vector<double>& weights, const Inputs& covariates,
                 const std::vector<double>& ridge, const std::vector<Rows>& held_out,
                 const Workers& workers)
      : samples_(length(weights)),
        moments_(moments(covariates, {}, workers)),
        design_(standardized_design(covariates, workers)),
        weights_(length(held_out), samples_),
        ridge_(Eigen::VectorXd::Zero(design_.markers())),
        factors_(held_out.size()) {
    for (Index k = 0; k < length(ridge); ++k) ridge_[k + 1] = ridge[k] * scale(k) * scale(k);
    std::vector<Eigen::MatrixXd> grams;
    for (Index fold = 0; fold < length(held_out); ++fold) {
      view(weights_[fold]) = Eigen::VectorXd::Map(weights.data(), samples_).cast<float>();
      for (const Index i : held_out[fold]) weights_[fold][i] = 0;
      grams.push_back(gram(weights_[fold], workers));
    }
    workers.run(length(grams), std::pow(design_.markers(), 3), [&](Index fold) {
      Eigen::MatrixXd& normal = grams[fold];
      const double jitter = kJitter * normal(0, 0);
      normal.diagonal() += ridge_;
      normal.diagonal().tail(normal.rows() - 1).array() += jitter;
      factors_[fold].compute(normal);
    });
  }

  void apply(const std::vector<Residuals*>& batch, const Workers& workers) const override {
    const Index count = length(batch);
    const Index size = design_.markers();
    const Index blocks = block_count(samples_);
    const auto operations = static_cast<double>(count * samples_ * (size + 8));
    std::vector<float*> values;
    std::vector<float*> products;
    for (const Residuals* item : batch) {
      values.push_back(item->values);
      products.push_back(item->product);
    }
    Eigen::MatrixXd parts = Eigen::MatrixXd::Zero(count * size, blocks);
    workers.run_ranges(padded(samples_), kSampleBlock, operations, [&](Index begin, Index end) {
      for (const Residuals* item : batch) weigh(*item, begin, end);
      design_.dot(products, parts.col(begin / kSampleBlock).data(), begin, end);
    });

    const Eigen::MatrixXd right_sides = sum_of_columns(parts).reshaped(count, size);
    Eigen::MatrixXf corrections(count, size);
    workers.run(count, 4 * std::pow(size, 2), [&](Index c) {
      const Eigen::VectorXd effects =
          factors_[batch[c]->fold].solve(right_sides.row(c).transpose());
      corrections.row(c) = -effects.cast<float>();
      batch[c]->loss = ridge_.dot(effects.cwiseAbs2());
      batch[c]->effects = unscaled(effects);
    });

    parts.resize(count, blocks);
    workers.run_ranges(padded(samples_), kSampleBlock, operations, [&](Index begin, Index end) {
      design_.add(corrections.data(), values, begin, end);
      for (Index c = 0; c < count; ++c) {
        weigh(*batch[c], begin, end);
        parts(c, begin / kSampleBlock) = dot(values[c] + begin, products[c] + begin, end - begin);
      }
    });
    const Eigen::VectorXd losses = sum_of_columns(parts);
    for (Index c = 0; c < count; ++c) batch[c]->loss += losses[c];
  }

  bool shares_work() const override { return design_.markers() > 32; }

 private:
  FloatsView view(float* vector) const { return {vector, samples_}; }

  double scale(Index k) const {
    return moments_.deviations[k] > 0 ? 1 / moments_.deviations[k] : 0;
  }

  void weigh(const Residuals& item, Index begin, Index end) const {
    const auto part = [=](float* vector) { return FloatsView(vector + begin, end - begin); };
    part(item.product) = part(weights_[item.fold]).cwiseProduct(part(item.values));
  }

  // A column of ones, then the centred and scaled covariates.
  Matrix standardized_design(const Inputs& covariates, const Workers& workers) const {
    Vectors columns(covariates.markers + 1, samples_);
    view(columns[0]).setOnes();
    for_each_marker(covariates, {}, workers, [&](Index k, const double* values) {
      view(columns[k + 1]) =
          ((Eigen::ArrayXd::Map(values, samples_) - moments_.means[k]) * scale(k)).cast<float>();
    });
    return {std::move(columns), samples_};
  }

  Eigen::VectorXd unscaled(Eigen::VectorXd effects) const {
    for (Index k = 0; k + 1 < effects.size(); ++k) {
      effects[k + 1] *= scale(k);
      effects[0] -= effects[k + 1] * moments_.means[k];
    }
    return effects;
  }

  // Z' W Z, a panel of columns at a time.
  Eigen::MatrixXd gram(float* weights, const Workers& workers) const {
    constexpr Index kPanel = 20;
    const Index size = design_.markers();
    Eigen::MatrixXd result(size, size);
    for (Index first = 0; first < size; first += kPanel) {
      const Vectors panel(std::min(kPanel, size - first), samples_);
      for (Index c = 0; c < panel.count(); ++c) {
        design_.add_marker(first + c, 1, panel[c]);
        view(panel[c]).array() *= view(weights).array();
      }
      const std::vector<double> sums = design_.transpose_times(panel.pointers(), workers);
      result.middleRows(first, panel.count()) =
          Eigen::MatrixXd::Map(sums.data(), panel.count(), size);
    }
    return result;
  }

  Index samples_;
  Moments moments_;
  Matrix design_;
  Vectors weights_;
  Eigen::VectorXd ridge_;
  std::vector<Eigen::LDLT<Eigen::MatrixXd>> factors_;
};

}  // namespace

std::unique_ptr<Loss> regression_loss(const std::vector<double>& weights, const Inputs& covariates,
                                      const std::vector<double>& ridge,
                                      const std::vector<Rows>& held_out, const Workers& workers) {
  return std::make_unique<RegressionLoss>(weights, covariates, ridge, held_out, workers);
}

}  // namespace sparsegs
