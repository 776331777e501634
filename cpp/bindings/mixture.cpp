#include "sparsegs/mixture.hpp"

#include <pybind11/functional.h>

#include "module.hpp"
#include "records.hpp"

namespace sparsegs::bindings {
namespace {

py::dict from_summary(const MixtureSummary& summary) {
  const auto markers = static_cast<Index>(summary.effects.size());
  py::dict result;
  result["effects"] = to_array(summary.effects);
  result["means"] = to_array(summary.means);
  result["probabilities"] = to_array(summary.probabilities);
  result["information"] = to_array(summary.information);
  result["draws"] = to_array(summary.draws).reshape({Index{-1}, markers});
  result["values"] = to_array(summary.values);
  result["shares"] = py::array(py::cast(summary.shares));
  result["sizes"] = py::array(py::cast(summary.sizes));
  result["genetic_variance"] = summary.genetic_variance;
  result["residual_variance"] = summary.residual_variance;
  result["validation_values"] = to_array(summary.validation_values);
  result["validation_residuals"] = to_array(summary.validation_residuals);
  result["sweeps"] = summary.sweeps;
  result["error"] = summary.error;
  result["converged"] = summary.converged;
  return result;
}

}  // namespace

void bind_mixture(py::module_& module) {
  py::class_<MixtureOptions>(module, "MixtureOptions")
      .def(py::init())
      .def_readwrite("sizes", &MixtureOptions::sizes)
      .def_readwrite("heritability", &MixtureOptions::heritability)
      .def_readwrite("chains", &MixtureOptions::chains)
      .def_readwrite("tolerance", &MixtureOptions::tolerance)
      .def_readwrite("max_sweeps", &MixtureOptions::max_sweeps)
      .def_readwrite("folds", &MixtureOptions::folds)
      .def_readwrite("absorbed", &MixtureOptions::absorbed)
      .def_readwrite("progress", &MixtureOptions::progress)
      .def_readwrite("seed", &MixtureOptions::seed);
  module.def(
      "fit_mixture",
      [](const HeldInputs& inputs, const HeldRecords& held, MixtureOptions options, int threads) {
        options.execution = interruptible(threads);
        return from_summary(
            released([&] { return fit_mixture(inputs.view, held.records, options); }));
      },
      py::arg("inputs"), py::arg("records"), py::arg("options"), py::arg("threads") = 0);
}

}  // namespace sparsegs::bindings
