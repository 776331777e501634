#include <doctest/doctest.h>

#include <stdexcept>

#include "sparsegs/sparsegs.hpp"

namespace sparsegs::testing {
namespace {

// Two founders, two full sibs, their offspring, and that one selfed.
constexpr std::int32_t kSires[] = {-1, -1, 0, 0, 2, 4};
constexpr std::int32_t kDams[] = {-1, -1, 1, 1, 3, 4};
constexpr Pedigree kFamily{kSires, kDams, 6};

TEST_CASE("inbreeding follows from the parents' relationship") {
  CHECK(generations(kFamily) == std::vector<std::int32_t>{0, 0, 1, 1, 2, 3});
  CHECK(inbreeding(kFamily) == std::vector<double>{0, 0, 0, 0, 0.25, 0.625});
  CHECK(inbreeding(kFamily, 4)[4] == doctest::Approx(1.0 / 12));
  CHECK(ancestry(kFamily, {0, 0, 0, 1, 0, 0}) == std::vector<std::uint8_t>{1, 1, 0, 1, 0, 0});
}

TEST_CASE("the product with A undoes its inverse") {
  const std::vector<double> variances = sampling_variances(kFamily, inbreeding(kFamily));
  const SparseRows inverse = inverse_relationships(kFamily, variances);
  std::vector<double> dense(36);
  for (Index row = 0; row < 6; ++row) {
    for (std::int64_t k = inverse.starts[row]; k < inverse.starts[row + 1]; ++k)
      dense[6 * row + inverse.columns[k]] = inverse.values[k];
  }
  ascend(kFamily, dense.data(), 6);
  for (Index k = 0; k < 36; ++k) dense[k] *= variances[k / 6];
  descend(kFamily, dense.data(), 6);
  for (Index k = 0; k < 36; ++k) CHECK(dense[k] == doctest::Approx(k % 7 == 0 ? 1 : 0));
}

TEST_CASE("a loop is marked, and refused where the order matters") {
  const std::int32_t sires[] = {1, 0, 1, -1};
  const std::int32_t dams[] = {-1, 3, -1, -1};
  CHECK(generations({sires, dams, 4}) == std::vector<std::int32_t>{-1, -1, -1, 0});
  CHECK_THROWS_AS(inbreeding({sires, dams, 4}), std::invalid_argument);
  CHECK_THROWS_AS(inbreeding(kFamily, 3), std::invalid_argument);
}

}  // namespace
}  // namespace sparsegs::testing
