#pragma once

#include <cstdint>
#include <vector>

#include "kernels/products.hpp"
#include "matrix/triples.hpp"
#include "matrix/values.hpp"
#include "matrix/vectors.hpp"
#include "workers.hpp"

namespace sparsegs {

/// Per marker: a value x becomes (x - center) * scale, after a missing one has become `fill`.
struct Scaling {
  std::vector<double> fill;
  std::vector<double> center;
  std::vector<double> scale;
};

/// Rounding halves the time of products with packed genotypes: vectors and weights get 16 bits, and
/// imputed values 8. The error is about 1e-4 of a typical X' v and 1e-3 of X w; with missing calls,
/// 1e-3 of both.
enum class Precision : std::uint8_t { kSingle, kRounded };

/// Scaled inputs as the rest of the core sees them, whatever their storage. Packed genotypes stay
/// in the caller's memory; dense values are copied once, as floats.
///
/// Vectors are padded (see Vectors). Products may write any finite value to the padding, and
/// expect zeros in the padding they read.
class Matrix {
 public:
  using Picks = std::vector<std::int32_t>;

  Matrix(const Inputs& inputs, const Rows& rows, const Scaling& scaling, const Workers& workers);
  /// Takes over dense columns that need no scaling.
  Matrix(Vectors columns, Index samples);

  [[nodiscard]] Index samples() const { return samples_; }
  [[nodiscard]] Index markers() const { return length(columns_); }
  [[nodiscard]] const Column& column(Index marker) const { return columns_[marker]; }
  /// Whether the columns have their steps, and the instruction set gains from them.
  [[nodiscard]] bool can_round() const { return rounded_.cross != exact_.cross; }

  /// output += X[:, picks] weights, on the samples [begin, end).
  void add(const Picks& picks, const float* weights, float* output, Index begin, Index end,
           Precision precision = Precision::kSingle) const {
    products(precision).combine(some(picks), weights, &output, 1, begin, end);
  }
  /// output += X[:, marker] weight.
  void add_marker(Index marker, float weight, float* output) const {
    add({static_cast<std::int32_t>(marker)}, &weight, output, 0, padded(samples_));
  }
  /// sums += X[:, picks]' vector, on the samples [begin, end): if rounded, a block at most.
  void dot(const Picks& picks, const float* vector, double* sums, Index begin, Index end,
           Precision precision) const {
    products(precision).cross(some(picks), &vector, 1, begin, end, sums);
  }
  /// Both again for all markers and k vectors; `weights` and `sums` are row-major markers x k.
  void add(const float* weights, const std::vector<float*>& outputs, Index begin, Index end) const {
    exact_.combine(all(), weights, outputs.data(), length(outputs), begin, end);
  }
  void dot(const std::vector<float*>& vectors, double* sums, Index begin, Index end) const {
    exact_.cross(all(), vectors.data(), length(vectors), begin, end, sums);
  }

  /// outputs += X weights, where `weights` is row-major markers x outputs. This product and the
  /// next go to TripleProducts where that pays.
  void add_times(const float* weights, const std::vector<float*>& outputs,
                 const Workers& workers) const;
  /// X' vectors, as row-major markers x vectors.
  [[nodiscard]] std::vector<double> transpose_times(const std::vector<float*>& vectors,
                                                    const Workers& workers,
                                                    Precision precision = Precision::kSingle) const;

 private:
  [[nodiscard]] Columns all() const { return {columns_.data(), nullptr, markers()}; }
  [[nodiscard]] Columns some(const Picks& picks) const {
    return {columns_.data(), picks.data(), length(picks)};
  }
  [[nodiscard]] const Products& products(Precision precision) const {
    return precision == Precision::kRounded ? rounded_ : exact_;
  }
  void view_packed(const Inputs& inputs, const Scaling& scaling);
  void own(Vectors columns);

  Index samples_;
  Products exact_{};
  Products rounded_{};
  TripleProducts triples_;
  std::vector<Column> columns_;
  Vectors dense_;
  std::vector<std::uint8_t> last_markers_;
};

}  // namespace sparsegs
