#include <doctest/doctest.h>

#include <stdexcept>

#include "population.hpp"

namespace sparsegs::testing {
namespace {

std::vector<double> reference(Effect effect, const Population& rows, const Population& training,
                              bool standardize) {
  std::vector<double> matrix(rows.samples() * training.samples());
  double denominator = 0;
  for (Index k = 0; k < training.markers(); ++k) {
    double sum = 0;
    double alleles = 0;
    for (Index j = 0; j < training.samples(); ++j) {
      if (std::isnan(training.count(j, k))) continue;
      sum += training.count(j, k);
      alleles += 2;
    }
    const double p = sum / alleles;
    const double h = 2 * p * (1 - p);
    const auto score = [&](double count) {
      if (std::isnan(count)) return 0.0;
      return effect == Effect::kAdditive ? count - 2 * p : static_cast<double>(count == 1) - h;
    };
    const double variance = effect == Effect::kAdditive ? h : h * (1 - h);
    const double weight = standardize ? 1 / variance : 1;
    denominator += weight * variance;
    for (Index i = 0; i < rows.samples(); ++i) {
      const double left = weight * score(rows.count(i, k));
      for (Index j = 0; j < training.samples(); ++j) {
        matrix[i * training.samples() + j] += left * score(training.count(j, k));
      }
    }
  }
  for (double& entry : matrix) entry /= denominator;
  return matrix;
}

TEST_CASE_TEMPLATE("relationships follow the formula in every storage", Real, float, double) {
  const double tolerance = sizeof(Real) == sizeof(float) ? 1e-5 : 1e-12;
  unsigned missing_percent = 0;
  SUBCASE("complete") {}
  SUBCASE("with missing calls") { missing_percent = 3; }
  const Population training(67, 131, missing_percent, 1);
  const Population others(9, 131, missing_percent, 2);
  for (const Effect effect : {Effect::kAdditive, Effect::kDominance}) {
    for (const bool standardize : {false, true}) {
      GrmOptions options;
      options.standardize = standardize;
      const auto whole = reference(effect, training, training, standardize);
      const auto block = reference(effect, others, training, standardize);
      for (const Inputs& inputs : {training.packed(), training.dense()}) {
        const GrmBuilder builder(effect, inputs, options);
        std::vector<Real> out(whole.size());
        builder.square(out.data());
        CHECK(largest_difference(out, whole) < tolerance);
        out = std::vector<Real>(block.size());
        builder.between(others.packed(), out.data());
        CHECK(largest_difference(out, block) < tolerance);
      }
    }
  }
}

TEST_CASE("the last rows of a matrix can be had alone") {
  const Population population(30, 50, 5, 3);
  for (const Inputs& inputs : {population.packed(), population.dense()}) {
    const std::vector<double> whole = dominance_grm(inputs);
    std::vector<double> rows(Index{10} * 30);
    GrmBuilder(Effect::kDominance, inputs).lower_rows(20, 30, rows.data());
    CHECK(largest_difference(rows, {whole.end() - Index{10} * 30, whole.end()}) < 1e-12);
  }
}

TEST_CASE("relationships do not depend on the threads, and a poll can abandon them") {
  const Population population(150, 200, 2, 4);
  CHECK(additive_grm(population.packed(), {}, {1, {}}) ==
        additive_grm(population.packed(), {}, {3, {}}));
  const Execution stopping = {1, [] { throw std::runtime_error("stop"); }};
  CHECK_THROWS_WITH(additive_grm(population.packed(), {}, stopping), "stop");
}

TEST_CASE("relationships refuse what is not allele counts") {
  const Population population(8, 3, 0, 5);
  CHECK_THROWS_AS(additive_grm(population.packed({1, kMissing, 0, -1})), std::invalid_argument);
  CHECK_THROWS_AS(additive_grm({}), std::invalid_argument);
  GrmOptions haploid;
  haploid.ploidy = 1;
  CHECK_THROWS_AS(additive_grm(population.dense(), haploid), std::invalid_argument);
}

}  // namespace
}  // namespace sparsegs::testing
