#pragma once

#include <cstdint>
#include <vector>

#include "sparsegs/execution.hpp"
#include "sparsegs/inputs.hpp"

namespace sparsegs {

/// The deepest pedigree that `inbreeding` takes, in generations below the founders.
constexpr std::int32_t kMostGenerations = 1000;

/// The smallest Mendelian sampling variance. It keeps A invertible in lines that have been selfed
/// for more than 25 generations.
constexpr double kLeastSamplingVariance = 1e-8;

/// A non-owning view of a pedigree: the positions of each individual's parents, or -1 for an
/// unknown one. The two may be the same. All functions but `generations` need parents to come
/// before their offspring, and throw std::invalid_argument otherwise.
struct Pedigree {
  const std::int32_t* sires = nullptr;
  const std::int32_t* dams = nullptr;
  Index size = 0;
};

/// A sparse square matrix by rows: row i has the entries from starts[i] up to starts[i + 1], in
/// ascending order of their columns.
struct SparseRows {
  std::vector<std::int64_t> starts;
  std::vector<std::int32_t> columns;
  std::vector<double> values;
};

/// Each individual's generation: 0 without known parents, and else one more than the later of its
/// parents'. The pedigree may be in any order, and sorting it by generation puts parents first.
/// An individual that is its own ancestor, or descends from such a one, gets -1.
std::vector<std::int32_t> generations(const Pedigree& pedigree);

/// The chance that two of an individual's alleles at a locus are identical by descent.
///
/// The ploidy is any even number. Polyploids follow Kerr et al. (2012) without double reduction.
/// The diagonal of the relationship matrix A is 1 + (ploidy - 1) * inbreeding.
std::vector<double> inbreeding(const Pedigree& pedigree, int ploidy = 2,
                               const Execution& execution = {});

/// The variance of each individual's value around the mean of its parents', as a share of the
/// additive variance: D in A = (I - P)^-1 D (I - P)^-T, where P has a half for each known parent.
std::vector<double> sampling_variances(const Pedigree& pedigree,
                                       const std::vector<double>& inbreeding);

/// Both triangles of the inverse of A (Henderson 1976).
SparseRows inverse_relationships(const Pedigree& pedigree,
                                 const std::vector<double>& sampling_variances,
                                 const Execution& execution = {});

/// Adds half of each parent's values to its offspring's, oldest first: multiplies by (I - P)^-1.
/// `values` has a row of `columns` numbers for each individual.
void descend(const Pedigree& pedigree, double* values, Index columns,
             const Execution& execution = {});

/// Adds half of each individual's values to its parents', youngest first: multiplies by
/// (I - P)^-T. Ascending, scaling by D and descending is a product with A (Colleau 2002).
void ascend(const Pedigree& pedigree, double* values, Index columns,
            const Execution& execution = {});

/// Adds all their ancestors to the individuals whose entry of `chosen` is not 0.
std::vector<std::uint8_t> ancestry(const Pedigree& pedigree, std::vector<std::uint8_t> chosen);

}  // namespace sparsegs
