#include "sparsegs/pedigree.hpp"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>

#include "convert.hpp"
#include "module.hpp"
#include "pedigree/block_solver.hpp"
#include "pedigree/columns.hpp"

namespace sparsegs::bindings {
namespace {

/// Python's `_core.Parents`: the arrays that a view of a pedigree points into.
struct Parents {
  Parents(Array<std::int32_t> sire_positions, Array<std::int32_t> dam_positions)
      : sires(std::move(sire_positions)),
        dams(std::move(dam_positions)),
        view{sires.data(), dams.data(), sires.size()} {
    if (sires.ndim() != 1 || dams.ndim() != 1 || sires.size() != dams.size())
      throw std::invalid_argument("expected sires and dams as 1-D arrays of one length");
  }

  Array<std::int32_t> sires;
  Array<std::int32_t> dams;
  Pedigree view;
};

/// An array that takes over the vector's memory.
template <class T>
py::array_t<T> moved(std::vector<T> values) {
  auto held = std::make_unique<std::vector<T>>(std::move(values));
  const py::capsule owner(held.get(), [](void* p) { delete static_cast<std::vector<T>*>(p); });
  const std::vector<T>& kept = *held.release();
  return py::array_t<T>(static_cast<py::ssize_t>(kept.size()), kept.data(), owner);
}

Index columns_of(const py::array& values, Index rows) {
  if (values.ndim() != 2 || values.shape(0) != rows)
    throw std::invalid_argument("expected a 2-D array of " + std::to_string(rows) + " rows");
  return values.shape(1);
}

template <auto Pass>
void in_place(const Parents& parents, py::array_t<double, py::array::c_style> values, int threads) {
  const Index columns = columns_of(values, parents.view.size);
  double* data = values.mutable_data();
  released([&] { Pass(parents.view, data, columns, interruptible(threads)); });
}

BlockSolver block_solver(const py::array& starts, const py::array& columns, const py::array& values,
                         int threads) {
  const SparseRows block{to_vector<std::int64_t>(starts), to_vector<std::int32_t>(columns),
                         to_vector<double>(values)};
  const auto is_column = [&](Index column) { return column >= 0 && column < starts.size() - 1; };
  if (block.starts.empty() || block.starts.front() != 0 || block.starts.back() != values.size() ||
      columns.size() != values.size() ||
      !std::is_sorted(block.starts.begin(), block.starts.end()) ||
      !std::all_of(block.columns.begin(), block.columns.end(), is_column)) {
    throw std::invalid_argument("expected the arrays of a square matrix in compressed rows");
  }
  return released([&] { return BlockSolver(block, interruptible(threads)); });
}

Index solve(const BlockSolver& solver, py::array_t<double, py::array::c_style> values,
            int threads) {
  const Index columns = columns_of(values, solver.size());
  double* data = values.mutable_data();
  return released([&] { return solver.solve(data, columns, interruptible(threads)); });
}

py::tuple read_columns(const py::bytes& text, char separator, const std::vector<Index>& wanted,
                       Index skip) {
  const std::string_view view = text;
  NamedColumns table = released([&] { return named_columns(view, separator, wanted, skip); });
  return py::make_tuple(table.names, moved(std::move(table.codes)), moved(std::move(table.shapes)));
}

}  // namespace

void bind_pedigree(py::module_& module) {
  module.attr("MOST_GENERATIONS") = kMostGenerations;
  module.def("named_columns", &read_columns);
  py::class_<BlockSolver>(module, "BlockSolver")
      .def(py::init(&block_solver))
      .def("solve", &solve, py::arg("values").noconvert(), py::arg("threads"));
  py::class_<Parents>(module, "Parents")
      .def(py::init<Array<std::int32_t>, Array<std::int32_t>>())
      .def("generations",
           [](const Parents& self) {
             return moved(released([&] { return generations(self.view); }));
           })
      .def("ancestry",
           [](const Parents& self, const py::array& chosen) {
             return moved(ancestry(self.view, to_vector<std::uint8_t>(chosen)));
           })
      .def("inbreeding",
           [](const Parents& self, int ploidy, int threads) {
             return moved(
                 released([&] { return inbreeding(self.view, ploidy, interruptible(threads)); }));
           })
      .def("sampling_variances",
           [](const Parents& self, const py::array& coefficients) {
             return moved(sampling_variances(self.view, to_vector<double>(coefficients)));
           })
      .def("inverse",
           [](const Parents& self, const py::array& sampling, int threads) {
             const std::vector<double> variances = to_vector<double>(sampling);
             SparseRows rows = released([&] {
               return inverse_relationships(self.view, variances, interruptible(threads));
             });
             return py::make_tuple(moved(std::move(rows.values)), moved(std::move(rows.columns)),
                                   moved(std::move(rows.starts)));
           })
      .def("descend", in_place<descend>, py::arg("values").noconvert(), py::arg("threads"))
      .def("ascend", in_place<ascend>, py::arg("values").noconvert(), py::arg("threads"));
}

}  // namespace sparsegs::bindings
