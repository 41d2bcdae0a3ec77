// The readers of users' files, as one libFuzzer target; $ODEC_READER picks one. Any input must be read, or
// refused with a UserError.
#include <algorithm>
#include <cstdlib>
#include <map>

#include "compiler/import/load.h"
#include "compiler/model/print.h"
#include "compiler/support/errors.h"
#include "compiler/support/files.h"
#include "runtime/abi/manifest.h"
#include "runtime/job/records.h"
#include "runtime/platform/file.h"
#include "runtime/tables/array_file.h"
#include "runtime/tables/npy.h"
#include "runtime/tables/table.h"

namespace odec {
namespace {

// What `--emit ode` prints must be a model again.
void read_model(std::string_view input) {
  const std::string printed = print_model(importers::load_model({"model", std::string(input)}));
  try {
    if (!printed.empty()) importers::load_model({"printed", printed});
  } catch (const UserError& error) {
    internal_error(error.what());
  }
}

void read_any_table(std::string_view input) {
  const OpenFile file = OpenFile::in_memory();
  file.write(0, input.data(), std::ssize(input));
  const Table table = read_table({file.path()}, [](std::string_view heading) {
    return heading == "state"      ? CellKind::text
           : heading == "duration" ? CellKind::number_or_empty
           : heading.size() <= 8   ? CellKind::number
                                   : CellKind::unknown;
  });
  for (const TableColumn& column : table.columns)
    ensure(std::ssize(column.numbers) == table.rows, table.where(table.rows - 1));
}

void read_records(std::string_view input) {
  const OpenFile file = OpenFile::in_memory();
  file.write(0, input.data(), std::ssize(input));
  abi::Manifest model;
  model.states.labels = {"gut", "central"};
  model.settable.labels = {"WT", "gut", "central"};
  model.settable_values = {{false}, {true}, {true}};
  model.observed = {"DV"};
  model.distributions = {"lognormal"};
  model.ruled = model.infused = {"gut"};
  InputFiles files;
  const Records records(files, {file.path()}, model);
  model.dosed = records.dosed();
  model.covariates = records.changing_covariates();
  model.has_regimen = true;
  const std::span<const std::string> ids = records.rows().ids();
  record_tables(records, model, {std::max<std::int64_t>(std::ssize(ids), 1), 0, ids}, 0);
}

void read_npy(std::string_view input) {
  const NpyView array = parse_npy(input, "array");
  if (array.dtype.starts_with("<U"))
    to_texts(array, "array");
  else
    to_doubles(array, "array");
}

void read_any_array(std::string_view input) {
  const NumberArray array = parse_array(input, "array");
  ensure(ColumnGroup{.shape = array.shape}.size() == std::ssize(array.values),
         "an array has the wrong shape");
}

void read_manifest(std::string_view input) {
  ensure(abi::is_manifest(to_json(abi::parse_manifest(input, "manifest"))), "a manifest does not read back");
}

// Beside the arrays of a real result, in the current folder.
void read_result(std::string_view input) {
  write_file("result.json", input);
  const Result result = open_result(".");
  describe_failures(result);
  preview(result);
  for (const std::string_view table : table_names) write_csv(result, table, [](std::string_view) {});
}

// The content tells the formats of models apart, and those of tables. They differ in their seeds.
const std::map<std::string_view, void (*)(std::string_view)> readers{
    {"ode", read_model},         {"xpp", read_model},     {"cellml", read_model},   {"sbml", read_model},
    {"csv", read_any_table},     {"npz", read_any_table}, {"npy", read_npy},        {"array", read_any_array},
    {"manifest", read_manifest}, {"result", read_result}, {"records", read_records}};

}  // namespace
}  // namespace odec

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  static const char* const name = std::getenv("ODEC_READER");
  odec::ensure(name != nullptr && odec::readers.contains(name), "ODEC_READER must name a reader");
  try {
    odec::readers.at(name)({data, size});
  } catch (const odec::UserError& error) {
    odec::ensure(*error.what() != 0, "a refusal gives no reason");
  }
  return 0;
}
