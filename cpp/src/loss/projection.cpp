#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "loss/loss.hpp"
#include "matrix/matrix.hpp"

namespace sparsegs {
namespace {

// Keeps P_vv invertible when a fixed effect occurs in held-out records only. P has a mean
// diagonal of 1, so this is the weight that those records keep in the training loss.
constexpr float kJitter = 1e-4F;

Matrix scaled_copy(Inputs projection, double scale, const Workers& workers) {
  if (std::abs(projection.sample_stride) > std::abs(projection.marker_stride)) {
    std::swap(projection.sample_stride, projection.marker_stride);  // symmetric: read it in order
  }
  const std::vector<double> zeros(projection.markers);
  return {projection, {}, {zeros, zeros, std::vector<double>(projection.markers, scale)}, workers};
}

// With held-out records v, the prediction errors are e = P_vv^-1 (P r)_v, and the training loss has
// the matrix P - P_.v P_vv^-1 P_v. , whose rows and columns v are zero.
class ProjectionLoss final : public Loss {
 public:
  ProjectionLoss(const Inputs& projection, double scale, const std::vector<Rows>& held_out,
                 const Workers& workers)
      : matrix_(scaled_copy(projection, scale, workers)), folds_(held_out.size()) {
    workers.run(length(folds_), std::pow(matrix_.samples(), 3), [&](Index f) {
      const Rows& rows = held_out[f];
      Eigen::MatrixXf block(rows.size(), rows.size());
      Eigen::VectorXd column(rows.size());
      for (Index c = 0; c < length(rows); ++c) {
        read_values(projection, rows[c], rows, 0, length(rows), column.data());
        block.col(c) = (scale * column).cast<float>();
      }
      block.diagonal().array() += kJitter;
      folds_[f].rows.assign(rows.begin(), rows.end());
      if (folds_[f].factor.compute(block).info() != Eigen::Success) {
        throw std::invalid_argument("the projection matrix is not positive semi-definite");
      }
    });
  }

  void apply(const std::vector<Residuals*>& batch, const Workers& workers) const override {
    const Index samples = matrix_.samples();
    const Index count = length(batch);
    std::vector<float*> values;
    for (const Residuals* item : batch) {
      std::fill(item->values + samples, item->values + padded(samples), 0.F);
      values.push_back(item->values);
    }
    const std::vector<double> sums = matrix_.transpose_times(values, workers);

    const double operations = static_cast<double>(samples) * static_cast<double>(samples);
    std::vector<Eigen::VectorXf> corrections(count);
    workers.run(count, operations, [&](Index c) {
      const Fold& fold = folds_[batch[c]->fold];
      FloatsView product(batch[c]->product, samples);
      product = Eigen::MatrixXd::Map(sums.data(), count, samples).row(c).cast<float>();
      corrections[c] = -fold.factor.solve(Eigen::VectorXf(product(fold.rows)));
    });
    const Index blocks = block_count(samples);
    workers.run(count * blocks, operations, [&](Index task) {
      const Index c = task / blocks;
      const Index begin = task % blocks * kSampleBlock;
      matrix_.add(folds_[batch[c]->fold].rows, corrections[c].data(), batch[c]->product, begin,
                  std::min(padded(samples), begin + kSampleBlock));
    });
    for (Index c = 0; c < count; ++c) {
      batch[c]->loss = dot(values[c], batch[c]->product, samples);
      FloatsView(values[c], samples)(folds_[batch[c]->fold].rows) = -corrections[c];
    }
  }

  bool shares_work() const override { return matrix_.samples() > 700; }  // else P stays in cache

 private:
  struct Fold {
    Matrix::Picks rows;
    Eigen::LLT<Eigen::MatrixXf> factor;
  };

  Matrix matrix_;
  std::vector<Fold> folds_;
};

}  // namespace

std::unique_ptr<Loss> projection_loss(const Inputs& projection, double scale,
                                      const std::vector<Rows>& held_out, const Workers& workers) {
  return std::make_unique<ProjectionLoss>(projection, scale, held_out, workers);
}

}  // namespace sparsegs
