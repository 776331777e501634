#include "grm/tiles.hpp"
#include "kernels/dispatch.hpp"
#include "kernels/dosages.hpp"

namespace sparsegs::grm {
namespace {

// A strip of one side of the product.
struct Part {
  const Inputs& inputs;
  const Scores& scores;
  const Side& side;
  Range samples;
  Range markers;

  void pack(void* out) const {
    side.pack({this, read, markers.size(), steps_per_allele(scores.ploidy())}, out);
  }

 private:
  static Marker read(const void* context, Index marker, double* raw) {
    const Part& part = *static_cast<const Part*>(context);
    const Index k = part.markers.begin + marker;
    const Index size = part.samples.size();
    part.prefetch(k + 32);
    with_reader(part.inputs, [&](const auto& count) {
      const Index first = part.samples.begin;
      for (Index i = 0; i < size; ++i) raw[i] = part.scores.raw(count(first + i, k));
    });
    // The samples of a strip share their rounding errors, so spare places repeat a real one.
    std::fill(raw + size, raw + part.side.samples, raw[0]);
    return {part.scores.expected(k), part.scores.center(k), part.scores.weight(k)};
  }

  // Over a run of markers this reaches every line of memory, whichever way the lines run.
  [[gnu::always_inline]] void prefetch(Index marker) const {
    if (inputs.storage == Storage::kPacked || marker >= markers.end) return;
    const Index shift = inputs.storage == Storage::kFloat32 ? 2 : 3;
    const Index per_line = kLine >> shift;
    const auto* bytes = static_cast<const char*>(inputs.data);
    const auto at = [&](Index i) {
      return bytes + (i * inputs.sample_stride + marker * inputs.marker_stride) * (1 << shift);
    };
    for (Index i = samples.begin + (marker & (per_line - 1)); i < samples.end; i += per_line) {
      __builtin_prefetch(at(i), 0, 2);
    }
    __builtin_prefetch(at(samples.begin), 0, 2);
    __builtin_prefetch(at(samples.end - 1), 0, 2);
  }
};

template <class Real>
const Multiplier<Real>& best_multiplier(const Scores& scores, bool decimal_rows) {
  const bool decimal = decimal_rows && scores.summary().decimal && scores.equal_weights() &&
                       (scores.effect() == Effect::kAdditive || scores.ploidy() == 2);
  const auto& all = in_precision<Real>(kernels<DenseKernels>());
  return decimal ? all.decimal : all.any;
}

}  // namespace

template <class Real>
void add_dense(const Product<Real>& product, bool decimal_rows) {
  // Packed, this many rows take at most 7 MB of the last cache.
  constexpr Index kBlock = 8192 / sizeof(Real);
  const Scores& scores = *product.scores;
  const Multiplier<Real>& method = best_multiplier<Real>(scores, decimal_rows);
  const Index height = method.rows.samples;
  const Index width = method.columns.samples;
  Scratch<char> packed_rows(divide_up(std::min(kBlock, product.rows.samples), height) *
                            method.rows.bytes);

  product.for_each_block(kBlock, [&](Range block) {
    const auto packed_row = [&](Index i) {
      return packed_rows.data() + (i - block.begin) / height * method.rows.bytes;
    };
    for_each_range(product.rows.markers, method.markers, 8, [&](Range markers) {
      const auto work = static_cast<double>(block.size() * markers.size());
      product.workers->run_ranges(block.size(), 4 * height, 16 * work, [&](Index begin, Index end) {
        for (Index i = block.begin + begin; i < block.begin + end; i += height) {
          const Range rows = {i, std::min(block.end, i + height)};
          Part{product.rows, scores, method.rows, rows, markers}.pack(packed_row(i));
        }
      });
      product.for_each_tile(block, width, height, markers.size(), [&](Range rows, Range columns) {
        Scratch<char> packed_columns(method.columns.bytes);
        Scratch<Real> sums(height * width);
        Part{product.columns, scores, method.columns, columns, markers}.pack(packed_columns.data());
        for (Index i = rows.begin; i < rows.end; i += height) {
          method.multiply(packed_row(i), packed_columns.data(), sums.data());
          product.add({i, std::min(rows.end, i + height)}, columns, markers, sums.data(), width);
        }
      });
    });
  });
}

template void add_dense(const Product<float>&, bool);
template void add_dense(const Product<double>&, bool);

}  // namespace sparsegs::grm
