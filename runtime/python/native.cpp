// odec._native: the runtime library as it is. The Python package gives it its shape.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <utility>

#include "odec/solver.h"

namespace nb = nanobind;

namespace odec {
namespace {

using Values = nb::ndarray<nb::ro, nb::ndim<1>>;
using Rows = nb::ndarray<nb::ro, nb::ndim<2>>;

// On the host, the Python side has already made the values adjacent doubles.
Column column_of(std::string name, const auto& values) {
  Column column{std::move(name), values.data(), static_cast<std::int64_t>(values.shape(0))};
  if (values.device_type() == nb::device::cpu::value) return column;
  column.is_float = values.dtype() == nb::dtype<float>();
  if (!column.is_float && values.dtype() != nb::dtype<double>())
    throw UserError("`" + column.name + "` is on a GPU, so it must be float32 or float64");
  column.gpu = values.device_id();
  column.stride = values.stride(0);
  return column;
}

Sequence sequence_of(const Column& column) {
  const auto* first = static_cast<const double*>(column.data);
  return {.values = {first, first + column.size}};
}

// With its rows' padding, since some libraries take only dense arrays.
nb::object padded_array(const Array& array) {
  if (!array.present()) return nb::none();
  constexpr nb::dlpack::dtype types[] = {nb::dtype<std::uint8_t>(), nb::dtype<std::int32_t>(),
                                         nb::dtype<std::int64_t>(), nb::dtype<float>(), nb::dtype<double>()};
  std::vector<std::size_t> shape(array.shape.begin(), array.shape.end());
  shape.back() = array.stride;
  const nb::capsule owner(new std::shared_ptr(array.data),
                          [](void* data) noexcept { delete static_cast<std::shared_ptr<std::byte>*>(data); });
  const auto type = types[std::to_underlying(array.type)];
  if (!array.gpu)
    return nb::ndarray<nb::numpy>(array.data.get(), shape.size(), shape.data(), owner, nullptr, type).cast();
  return nb::ndarray<nb::array_api>(array.data.get(), shape.size(), shape.data(), owner, nullptr, type,
                                    nb::device::cuda::value, *array.gpu)
      .cast();
}

// Raises KeyboardInterrupt after Ctrl-C.
void check_signals() {
  const nb::gil_scoped_acquire held;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

// Holds on to the arrays that the options point into.
struct PythonOptions : Options {
  PythonOptions() { while_compiling = check_signals; }

  template <class Array>
  Array keep(const Array& array) {
    arrays.emplace_back(array);
    return array;
  }

  std::vector<nb::ndarray<nb::ro>> arrays;
};

// One thread at a time may use it.
class PythonSolver {
 public:
  explicit PythonSolver(const PythonOptions& options) : solver_(options) {}

  // Lets other threads run, and looks for Ctrl-C whenever the solver reports progress.
  template <class Call>
  auto with(const PythonOptions& options, nb::handle progress, Call call) {
    Options copy = options;
    copy.on_progress = [progress](const Progress& now) {
      const nb::gil_scoped_acquire held;
      check_signals();
      if (progress.is_valid() && !progress.is_none()) progress(now.seconds, describe_progress(now));
    };
    const nb::gil_scoped_release released;
    solver_.options = std::move(copy);
    return call(solver_);
  }

  ModelInfo model() { return solver_.model(); }

 private:
  Solver solver_;
};

void bind_errors(nb::module_& module) {
  const nb::exception<UserError> error(module, "Error", PyExc_ValueError);
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* type) {
        try {
          std::rethrow_exception(thrown);
        } catch (const OptionError& wrong) {
          PyErr_SetString(static_cast<PyObject*>(type), wrong.with_keywords());
        }
      },
      error.ptr());
  const nb::exception<CompileError> compile_error(module, "CompileError", error);
}

void bind_options(nb::module_& module) {
  module.def("is_option", [](std::string name) {
    std::ranges::replace(name, '_', '-');
    return std::ranges::contains(flags(), name, &Flag::name);
  });
  module.def("is_repeatable", [](std::string_view name) { return find_flag(name).repeatable; });
  nb::class_<PythonOptions>(module, "Options")
      .def(nb::init<>())
      .def("copy", [](const PythonOptions& options) { return options; })
      .def_rw("model", &Options::model)
      .def_rw("source", &Options::source)
      .def_rw("compiler", &Options::compiler)
      .def_rw("stream", &Options::stream)
      .def("reset", [](PythonOptions& options, std::string_view name) { find_flag(name).reset(options); })
      .def("add", [](PythonOptions& options, std::string_view name,
                     std::string_view text) { set_option(options, name, text); })
      .def("add_column",
           [](PythonOptions& options, std::string_view table, std::string name, const Values& values,
              std::vector<std::string> labels) {
             TableSource& source = table == "input"     ? options.input
                                   : table == "doses"   ? options.doses
                                   : table == "observe" ? options.observe
                                   : table == "records" ? options.records
                                                        : options.table;
             source.columns.push_back(column_of(std::move(name), options.keep(values)));
             source.columns.back().labels = std::move(labels);
           })
      .def("add_array_column",
           [](PythonOptions& options, std::string name, const Rows& rows, std::vector<std::int64_t> shape) {
             Column& column =
                 options.table.columns.emplace_back(column_of(std::move(name), options.keep(rows)));
             column.shape = std::move(shape);
             column.element_stride = rows.stride(1);
           })
      .def("set_array",
           [](PythonOptions& options, const std::string& name, const Values& values,
              std::vector<std::int64_t> shape) {
             options.set.push_back(
                 {name, 0,
                  std::make_shared<NumberArray>(std::move(shape), sequence_of(column_of(name, values)).values,
                                                "the array in `set`")});
           })
      .def("add_sweep",
           [](PythonOptions& options, std::string_view flag, const std::string& name, const Values& values) {
             const Column column = column_of(name, options.keep(values));
             (flag == "scale" ? options.scale : options.sweep)
                 .push_back(column.gpu ? Sweep{.name = name, .on_gpu = column}
                                       : Sweep{name, sequence_of(column)});
           })
      .def("set_earlier",
           [](PythonOptions& options, std::string_view flag, const Result& result) {
             (flag == "branch_from" ? options.branch_from : options.continue_from) =
                 ResultSource(std::make_shared<const Result>(result));
           })
      .def("set_save_at", [](PythonOptions& options, const Values& times) {
        options.save_at = sequence_of(column_of("", times));
      });
}

void bind_columns(nb::module_& module) {
  nb::class_<ColumnGroup>(module, "ColumnGroup")
      .def_ro("name", &ColumnGroup::name)
      .def_ro("shape", &ColumnGroup::shape)
      .def_ro("offset", &ColumnGroup::offset)
      .def_prop_ro("size", &ColumnGroup::size)
      .def_ro("derivative_of", &ColumnGroup::derivative_of)
      .def_ro("by", &ColumnGroup::by);
  nb::class_<ColumnGroups>(module, "ColumnGroups")
      .def_ro("varied", &ColumnGroups::varied)
      .def_ro("final", &ColumnGroups::final)
      .def_ro("series", &ColumnGroups::series)
      .def_ro("predictions", &ColumnGroups::predictions)
      .def_ro("summaries", &ColumnGroups::summaries);
  nb::class_<ResultColumn>(module, "ResultColumn")
      .def_ro("heading", &ResultColumn::heading)
      .def_ro("labels", &ResultColumn::labels)
      .def_prop_ro("values", [](const ResultColumn& self) { return padded_array(self.values); });
}

void bind_verification(nb::module_& module) {
  nb::class_<VerifiedOutput>(module, "VerifiedOutput")
      .def_ro("table", &VerifiedOutput::table)
      .def_ro("name", &VerifiedOutput::name)
      .def_ro("absolute", &VerifiedOutput::absolute)
      .def_ro("relative", &VerifiedOutput::relative)
      .def_ro("run", &VerifiedOutput::run)
      .def_prop_ro("digits", &VerifiedOutput::digits);
  nb::class_<Verification>(module, "Verification")
      .def_ro("method", &Verification::method)
      .def_ro("rtol", &Verification::rtol)
      .def_ro("runs", &Verification::runs)
      .def_ro("unverified_runs", &Verification::unverified_runs)
      .def_ro("outputs", &Verification::outputs)
      .def_prop_ro("doubts", describe_doubts)
      .def("__repr__", describe_verification);
}

void bind_result(nb::module_& module) {
  nb::class_<Result> result(module, "Result");
  const std::pair<const char*, Array Result::*> arrays[] = {{"status", &Result::status},
                                                            {"steps", &Result::steps},
                                                            {"reached", &Result::reached},
                                                            {"recording", &Result::recording},
                                                            {"varied", &Result::varied},
                                                            {"final", &Result::final},
                                                            {"series", &Result::series},
                                                            {"summaries", &Result::summaries},
                                                            {"event_counts", &Result::event_counts},
                                                            {"event_log", &Result::event_log},
                                                            {"times", &Result::times},
                                                            {"window_ends", &Result::window_ends},
                                                            {"run_numbers", &Result::run_numbers},
                                                            {"predictions", &Result::predictions},
                                                            {"reduced", &Result::reduced},
                                                            {"reduced_times", &Result::reduced_times}};
  for (const auto& [name, array] : arrays)
    result.def_prop_ro(name, [array](const Result& self) { return padded_array(self.*array); });
  const std::pair<const char*, std::vector<std::string> Names::*> lists[] = {
      {"varied_names", &Names::varied},    {"final_names", &Names::final},
      {"series_names", &Names::series},    {"summaries_names", &Names::summaries},
      {"event_names", &Names::events},     {"reduced_names", &Names::reduced},
      {"statistics", &Names::statistics},  {"predictions_names", &Names::predictions},
      {"observed_names", &Names::observed}};
  for (const auto& [name, list] : lists)
    result.def_prop_ro(name, [list](const Result& self) { return self.names.*list; });

  result.def_ro("runs", &Result::runs)
      .def_ro("method", &Result::method)
      .def_ro("device", &Result::device)
      .def_ro("quantile_rank_error", &Result::quantile_rank_error)
      .def_ro("times_are_relative", &Result::times_are_relative)
      .def_prop_ro("kept_runs", [](const Result& self) { return self.status.columns(); })
      .def_ro("model_warnings", &Result::model_warnings)
      .def_prop_ro("failed", [](const Result& self) { return self.failures.count; })
      .def_prop_ro("grid",
                   [](const Result& self) {
                     std::vector<std::pair<std::string, std::int64_t>> axes;
                     axes.reserve(self.grid.size());
                     for (const Axis& axis : self.grid) axes.emplace_back(axis.name, axis.size);
                     return axes;
                   })
      .def_prop_ro("timing",
                   [](const Result& self) {
                     nb::dict timing;
                     for (const auto& [name, field] : timing_fields) timing[name] = self.timing.*field;
                     return timing;
                   })
      .def("on_host", [](const Result& self) { return on_host(self); })
      .def("status_on_host", [](const Result& self) { return padded_array(on_host(self.status)); })
      .def_ro("ids", &Result::ids)
      .def_ro("warnings", &Result::warnings)
      .def_ro("verification", &Result::verification)
      .def_ro("groups", &Result::groups)
      .def("main_table", main_table)
      .def("has_table", has_table)
      .def("table_columns", table_columns)
      .def("describe_failures",
           [](const Result& self) { return describe_failures(self, Spelling::keywords); })
      .def("describe_profile", describe_profile)
      .def("preview", preview)
      .def("write_csv", [](const Result& self, std::string_view table, nb::callable write) {
        write_csv(self, table, [&](std::string_view text) { write(text); });
      });
  module.def("open_result", open_result);
  module.attr("status_names") = std::vector(status_names().begin(), status_names().end());
}

void bind_solver(nb::module_& module) {
  nb::class_<ModelInfo::Value>(module, "Value")
      .def_ro("name", &ModelInfo::Value::name)
      .def_ro("default", &ModelInfo::Value::default_value)
      .def_ro("array", &ModelInfo::Value::array);
  nb::class_<ModelInfo>(module, "ModelInfo")
      .def_ro("name", &ModelInfo::name)
      .def_ro("parameters", &ModelInfo::parameters)
      .def_ro("states", &ModelInfo::states)
      .def_ro("summaries", &ModelInfo::summaries);
  nb::class_<PythonSolver>(module, "Solver")
      .def(nb::init<const PythonOptions&>(), nb::call_guard<nb::gil_scoped_release>())
      .def("model", &PythonSolver::model)
      .def("compile",
           [](PythonSolver& self, const PythonOptions& options) {
             self.with(options, {}, std::mem_fn(&Solver::compile));
           })
      .def("plan",
           [](PythonSolver& self, const PythonOptions& options) {
             return self.with(options, {}, std::mem_fn(&Solver::plan));
           })
      .def("tune",
           [](PythonSolver& self, const PythonOptions& options) {
             return self.with(options, {}, [](Solver& solver) { return solver.tuned_settings(); });
           })
      .def(
          "solve",
          [](PythonSolver& self, const PythonOptions& options, nb::handle progress) {
            return self.with(options, progress, std::mem_fn(&Solver::solve));
          },
          nb::arg("options"), nb::arg("progress").none());
}

}  // namespace
}  // namespace odec

NB_MODULE(_native, module) {
  // Results and solvers that a script leaves in global variables are no leaks.
  nb::set_leak_warnings(false);
  odec::bind_errors(module);
  odec::bind_options(module);
  odec::bind_columns(module);
  odec::bind_verification(module);
  odec::bind_result(module);
  odec::bind_solver(module);
}
