#pragma once

#include "convert.hpp"
#include "sparsegs/network.hpp"

namespace sparsegs::bindings {

/// From an object with `markers`, `means`, `coefs` and `intercepts`; to a tuple of the four.
Branch to_branch(const py::handle& branch);
py::tuple from_branch(const Branch& branch);

}  // namespace sparsegs::bindings
