#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace sparsegs {

/// The instruction sets that the files in variants/ are compiled for, narrowest first.
enum class Variant : std::uint8_t { kBaseline, kAvx2, kAvx512 };

/// Names of the variants this CPU can run, narrowest first.
std::vector<std::string> supported_variants();

/// The widest supported variant, or the one named by the environment variable SPARSEGS_KERNELS.
Variant active_variant();

/// A table of function pointers. Each file in variants/ specialises this for its table and for
/// Variant::SPARSEGS_VARIANT, and keeps everything else in an unnamed namespace.
template <class Table, Variant>
const Table& kernel_table();

/// The table for the active variant. Look it up once a job, on the calling thread.
template <class Table>
const Table& kernels() {
  switch (active_variant()) {
#ifdef SPARSEGS_X86_VARIANTS
    case Variant::kAvx512:
      return kernel_table<Table, Variant::kAvx512>();
    case Variant::kAvx2:
      return kernel_table<Table, Variant::kAvx2>();
#endif
    default:
      return kernel_table<Table, Variant::kBaseline>();
  }
}

}  // namespace sparsegs
