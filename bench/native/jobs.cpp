// Usage: bench_jobs grm|fit|predict|mixture PROBLEM OUT
// Times a job of the C++ library on a problem's folder, and writes OUT/figures.json.

#include <cmath>
#include <cstdint>
#include <exception>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <numeric>
#include <sparsegs/fit.hpp>
#include <sparsegs/grm.hpp>
#include <sparsegs/mixture.hpp>
#include <string>
#include <vector>

#include "timing.hpp"

namespace {

namespace fs = std::filesystem;
using sparsegs::Index;

constexpr double kBudget = 0.3;
constexpr Index kBedHeader = 3;

template <class T>
std::vector<T> read(const fs::path& path) {
  std::vector<T> values(fs::file_size(path) / sizeof(T));
  std::ifstream(path, std::ios::binary)
      .read(reinterpret_cast<char*>(values.data()),
            static_cast<std::streamsize>(values.size() * sizeof(T)));
  return values;
}

sparsegs::Inputs genotypes(const std::vector<std::uint8_t>& bed, const std::vector<double>& y) {
  const auto samples = static_cast<Index>(y.size());
  const Index markers = (static_cast<Index>(bed.size()) - kBedHeader) / ((samples + 3) / 4);
  return sparsegs::Inputs::packed(bed.data() + kBedHeader, samples, markers);
}

double covariation(const std::vector<double>& a, const std::vector<double>& b) {
  const double sums = std::reduce(a.begin(), a.end()) * std::reduce(b.begin(), b.end());
  return std::inner_product(a.begin(), a.end(), b.begin(), -sums / static_cast<double>(a.size()));
}

void run(const std::string& job, const fs::path& problem, std::ostream& figures) {
  const auto bed = read<std::uint8_t>(problem / "train.bed");
  const auto y = read<double>(problem / "y.f64");
  const sparsegs::Inputs train = genotypes(bed, y);
  figures << R"({"seconds": )";
  if (job == "grm") {
    std::vector<float> matrix(y.size() * y.size());
    const auto build = [&] {
      sparsegs::GrmBuilder(sparsegs::Effect::kAdditive, train).square(matrix.data());
    };
    figures << best_seconds(kBudget, build) << "}\n";
    return;
  }

  if (job == "mixture") {
    figures << best_seconds(kBudget, [&] { sparsegs::fit_mixture(train, {y}); }) << "}\n";
    return;
  }

  sparsegs::Network network;
  double seconds = best_seconds(kBudget, [&] { network = sparsegs::fit({{train}}, {y}).network; });
  if (job == "predict") seconds = best_seconds(kBudget, [&] { predict(network, {train}); });
  const auto test = read<std::uint8_t>(problem / "test.bed");
  const auto truth = read<double>(problem / "truth.f64");
  const std::vector<double> predicted = predict(network, {genotypes(test, truth)});
  const double scale = std::sqrt(covariation(truth, truth) * covariation(predicted, predicted));
  figures << seconds << R"(, "r": )" << (scale > 0 ? covariation(truth, predicted) / scale : 0)
          << "}\n";
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 4) {
    std::cerr << "usage: bench_jobs grm|fit|predict|mixture PROBLEM OUT\n";
    return 2;
  }
  try {
    std::ofstream figures(fs::path(arguments[3]) / "figures.json");
    run(arguments[1], arguments[2], figures);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
