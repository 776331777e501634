#include "kernels/dispatch.hpp"

#include <algorithm>
#include <cstdlib>
#include <stdexcept>

namespace sparsegs {

std::vector<std::string> supported_variants() {
  std::vector<std::string> names = {"baseline"};
#ifdef SPARSEGS_X86_VARIANTS
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
      !__builtin_cpu_supports("bmi2")) {
    return names;
  }
  names.emplace_back("avx2");
  if (!__builtin_cpu_supports("avx512bw") || !__builtin_cpu_supports("avx512dq") ||
      !__builtin_cpu_supports("avx512vl") || !__builtin_cpu_supports("avx512vnni")) {
    return names;
  }
  names.emplace_back("avx512");
#endif
  return names;
}

Variant active_variant() {
  const std::vector<std::string> names = supported_variants();
  const char* requested = std::getenv("SPARSEGS_KERNELS");
  if (requested == nullptr || *requested == '\0') return static_cast<Variant>(names.size() - 1);
  const auto found = std::find(names.begin(), names.end(), requested);
  if (found == names.end()) {
    std::string message = "SPARSEGS_KERNELS is '" + std::string(requested) + "'; this CPU runs";
    for (const std::string& name : names) message += " " + name;
    throw std::invalid_argument(message);
  }
  return static_cast<Variant>(found - names.begin());
}

}  // namespace sparsegs
