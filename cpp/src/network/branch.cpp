#include "network/branch.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <stdexcept>
#include <string>

#include "matrix/vectors.hpp"

namespace sparsegs {

void check_branch(const Branch& branch, Index markers) {
  bool fits = !branch.layers.empty() && branch.means.size() == branch.markers.size() &&
              branch.layers.back().biases.size() == 1;
  Index rows = length(branch.markers);
  for (const Layer& layer : branch.layers) {
    fits = fits && length(layer.weights) == rows * length(layer.biases);
    rows = length(layer.biases);
  }
  if (!fits) throw std::invalid_argument("the sizes of the network's layers do not fit together");
  for (const Index marker : branch.markers) {
    if (marker < 0 || marker >= markers) {
      throw std::invalid_argument("the network uses marker " + std::to_string(marker) +
                                  ", but the inputs have " + std::to_string(markers));
    }
  }
}

Branch merge(const std::vector<Branch>& branches, const std::vector<double>& shares) {
  if (branches.empty() || shares.size() != branches.size()) {
    throw std::invalid_argument("merging needs at least one branch, and one share for each");
  }
  const Index depth = length(branches.front().layers);
  std::map<Index, double> means;
  for (const Branch& branch : branches) {
    check_branch(branch, std::numeric_limits<Index>::max());
    if (length(branch.layers) != depth) {
      throw std::invalid_argument("only branches of one depth can be merged");
    }
    for (Index row = 0; row < length(branch.markers); ++row) {
      if (means.emplace(branch.markers[row], branch.means[row]).first->second !=
          branch.means[row]) {
        throw std::invalid_argument("only branches with the same means can be merged");
      }
    }
  }
  Branch merged{{}, {}, std::vector<Layer>(depth)};
  for (const auto& [marker, mean] : means) {
    merged.markers.push_back(marker);
    merged.means.push_back(mean);
  }

  // Hidden layers stand side by side; the first layers share their rows, the last their column.
  Index rows = length(merged.markers);
  for (Index l = 0; l < depth; ++l) {
    const bool last = l == depth - 1;
    Index width = last ? 1 : 0;
    for (const Branch& branch : branches) width += last ? 0 : length(branch.layers[l].biases);
    Layer& target = merged.layers[l];
    target = {std::vector<double>(rows * width), std::vector<double>(width)};
    Index first_row = 0;
    Index first_column = 0;
    for (Index b = 0; b < length(branches); ++b) {
      const Branch& branch = branches[b];
      const Layer& layer = branch.layers[l];
      const Index columns = length(layer.biases);
      const Index own_rows = length(l == 0 ? branch.means : branch.layers[l - 1].biases);
      const double share = last ? shares[b] : 1;
      for (Index row = 0; row < own_rows; ++row) {
        const auto& markers = merged.markers;
        const Index place =
            l > 0 ? first_row + row
                  : std::lower_bound(markers.begin(), markers.end(), branch.markers[row]) -
                        markers.begin();
        for (Index k = 0; k < columns; ++k) {
          target.weights[place * width + first_column + k] +=
              share * layer.weights[row * columns + k];
        }
      }
      for (Index k = 0; k < columns; ++k)
        target.biases[first_column + k] += share * layer.biases[k];
      first_row += own_rows;
      first_column += last ? 0 : columns;
    }
    rows = width;
  }
  return merged;
}

}  // namespace sparsegs
