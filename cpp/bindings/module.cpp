#include "module.hpp"

#include "convert.hpp"
#include "kernels/dispatch.hpp"
#include "workers.hpp"

PYBIND11_MODULE(_core, module) {
  module.doc() = "The C++ core of sparsegs. Private: use the names in the sparsegs package.";
  module.def("supported_variants", &sparsegs::supported_variants);
  module.def("openmp_threads", [] { return sparsegs::Workers({}).threads(); });
  sparsegs::bindings::bind_inputs(module);
  sparsegs::bindings::bind_grm(module);
  sparsegs::bindings::bind_gaussians(module);
  sparsegs::bindings::bind_matrix(module);
  sparsegs::bindings::bind_network(module);
  sparsegs::bindings::bind_fit(module);
  sparsegs::bindings::bind_mixture(module);
  sparsegs::bindings::bind_identity(module);
  sparsegs::bindings::bind_packing(module);
  sparsegs::bindings::bind_parsing(module);
  sparsegs::bindings::bind_pedigree(module);
  sparsegs::bindings::bind_quality(module);
}
