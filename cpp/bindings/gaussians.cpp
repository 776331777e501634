#include "grm/gaussians.hpp"

#include <stdexcept>
#include <utility>

#include "convert.hpp"
#include "module.hpp"

namespace sparsegs::bindings {
namespace {

template <class Real>
Array<Real> sum_kernels(const py::array_t<Real, py::array::c_style>& block, const Array<Real>& rows,
                        const Array<Real>& columns,
                        const std::vector<std::pair<double, double>>& pairs, bool curved_only,
                        int threads) {
  if (block.ndim() != 2 || block.shape(0) != rows.size() || block.shape(1) != columns.size()) {
    throw std::invalid_argument("expected a block, and a diagonal value for each row and column");
  }
  const grm::Relationships<Real> relationships = {
      block.data(),
      {rows.data(), rows.data() + rows.size()},
      {columns.data(), columns.data() + columns.size()}};
  std::vector<grm::KernelTerm> terms;
  terms.reserve(pairs.size());
  for (const auto& [rate, height] : pairs) terms.push_back({rate, height});
  Array<Real> result({rows.size(), columns.size()});
  Real* out = result.mutable_data();
  released([&] {
    grm::sum_kernels(relationships, terms, curved_only, out, Workers(interruptible(threads)));
  });
  return result;
}

}  // namespace

void bind_gaussians(py::module_& module) {
  const auto define = [&](auto function) {
    module.def("sum_kernels", function, py::arg("block").noconvert(), py::arg("row_diagonal"),
               py::arg("column_diagonal"), py::arg("terms"), py::arg("curved_only"),
               py::arg("threads"));
  };
  define(&sum_kernels<float>);
  define(&sum_kernels<double>);
}

}  // namespace sparsegs::bindings
