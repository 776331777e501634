#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "sparsegs/pedigree.hpp"

namespace sparsegs {

inline std::array<std::int32_t, 2> parents_of(const Pedigree& pedigree, Index individual) {
  return {pedigree.sires[individual], pedigree.dams[individual]};
}

/// Throws std::invalid_argument unless every known parent comes before its offspring.
void require_parents_first(const Pedigree& pedigree);

/// Throws std::invalid_argument unless `count` is the pedigree's size.
void require_one_each(const Pedigree& pedigree, std::size_t count, const char* what);

}  // namespace sparsegs
