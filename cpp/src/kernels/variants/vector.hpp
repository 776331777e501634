#pragma once

#include "kernels/variants/lanes.hpp"
#include "sparsegs/inputs.hpp"

namespace sparsegs::grm {
namespace {  // NOLINT(misc-anonymous-namespace-in-header)

constexpr Index kBytes = sizeof(Floats);

template <class T>
struct VectorOf {
  using Type __attribute__((vector_size(kBytes), may_alias)) = T;
};

/// The widest vector of any type of lane.
template <class T>
using Vector = typename VectorOf<T>::Type;

/// Keeps the compiler from regrouping or postponing the operations that made `value`.
template <class T>
inline void settle([[maybe_unused]] T& value) {
#ifdef __AVX2__
  asm volatile("" : "+v"(value));
#endif
}

}  // namespace
}  // namespace sparsegs::grm
