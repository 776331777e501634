#pragma once

#include <pybind11/pybind11.h>

namespace sparsegs::bindings {

void bind_grm(pybind11::module_& module);
void bind_gaussians(pybind11::module_& module);
void bind_identity(pybind11::module_& module);
void bind_inputs(pybind11::module_& module);
void bind_matrix(pybind11::module_& module);
void bind_mixture(pybind11::module_& module);
void bind_network(pybind11::module_& module);
void bind_fit(pybind11::module_& module);
void bind_packing(pybind11::module_& module);
void bind_parsing(pybind11::module_& module);
void bind_pedigree(pybind11::module_& module);
void bind_quality(pybind11::module_& module);

}  // namespace sparsegs::bindings
