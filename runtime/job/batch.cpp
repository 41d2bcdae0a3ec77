#include "runtime/job/batch.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <ranges>
#include <set>

#include "compiler/support/errors.h"
#include "compiler/support/labels.h"
#include "compiler/support/text.h"
#include "runtime/job/array_values.h"
#include "runtime/job/continuation.h"
#include "runtime/job/correlation.h"
#include "runtime/options/check.h"
#include "runtime/options/message.h"
#include "runtime/results/arrays.h"

namespace odec {
namespace {

using Match = SettableNames::Match;

class BatchBuilder {
 public:
  BatchBuilder(const Options& options, const SettableNames& names) : options_(options), names_(names) {}

  void add_table(InputFiles& files) {
    const auto kind_of = [&](std::string_view heading) {
      if (!names_.find_heading(heading).empty()) return CellKind::number;
      return lower_case(heading) == "id" ? CellKind::id : CellKind::unknown;
    };
    const auto refuse = [&](const std::string& origin, const std::string& heading) {
      names_.refuse(message("{}", origin), heading, message(", and --ignore skips a column"));
    };
    if (!options_.table.file.empty()) {
      const Table& table = files.table("table", options_.table, kind_of, [&](const Table& header) {
        for (const TableColumn& column : header.columns)
          if (column.kind == CellKind::unknown) refuse(header.where(), column.name);
      });
      batch_.table_rows = table.rows;
      for (const TableColumn& column : table.columns)
        column.kind == CellKind::id ? set_ids(table, column)
                                    : add_column({column.name, column.numbers.data(), table.rows});
    }
    // These are used where they lie, which may be on a GPU.
    for (const Column& column : options_.table.columns) {
      if (files.is_ignored(column.name)) continue;
      const CellKind kind = kind_of(column.name);
      if (kind == CellKind::unknown) refuse("table", column.name);
      if (batch_.table_rows == 0) batch_.table_rows = column.size;
      if (column.size != batch_.table_rows || column.size == 0)
        throw UserError(fmt::format(
            "table: `{}` has {} values, but each column needs one for every run, and the first has {}",
            column.name, column.size, batch_.table_rows));
      kind == CellKind::id ? set_ids({.path = "table"}, copy_column(column, kind, "table"))
                           : add_column(column);
    }
    if (batch_.table_rows > 0) add_axis("run", batch_.table_rows, batch_.varied.size());
  }

  // Without a table or an earlier result to name the subjects, the ids of inputs and doses make its axis.
  void add_subjects(const ForcingFiles& forcing) {
    if (batch_.table_rows > 0) return;
    for (const RunTable* table : forcing.given()) add_new_ids(batch_.ids, table->ids());
    if (!batch_.ids.empty()) add_axis("run", std::ssize(batch_.ids), 0);
  }

  // Each subject starts with the values of its first records. `ids` are the batch's.
  void add_covariates(const Records& records, std::span<const std::string> ids) {
    const RunTable& rows = records.rows();
    if (records.covariates().empty()) return;
    const std::vector<std::int64_t> places =
        rows.ids().empty() ? std::vector<std::int64_t>{0} : rows.places_of(ids);
    if (const auto lacking = std::ranges::find(places, -1); lacking != places.end())
      throw UserError(fmt::format("{}: no row has the id `{}`, which so has no value for `{}`",
                                  rows.table().path, ids[lacking - places.begin()],
                                  records.covariates()[0].name));
    for (const Records::Covariate& covariate : records.covariates()) {
      const auto values = std::make_shared<std::vector<double>>();
      for (const std::int64_t place : places) values->push_back(covariate.first_values[place]);
      batch_.covariates.push_back(values);
      if (batch_.ids.empty()) by_subject_.push_back(batch_.varied.size());
      vary(names_.find(covariate.name), Column{covariate.name, values->data(), std::ssize(places)},
           flag_name("records"));
    }
  }

  void add_sweeps() {
    for (const Sweep& sweep : options_.sweep) {
      const Match match = names_.require(flag_name("sweep"), sweep.name);
      const auto [source, size] = values_along(sweep, "sweep");
      vary(match, source, flag_name("sweep"));
      add_axis(names_.label(match), size, 1);
    }
  }

  // The factors of an earlier result stay on the parameters that this job gives no value to.
  void add_factors(const Result* earlier) {
    for (std::size_t i = 0; earlier != nullptr && i < earlier->names.varied.size(); ++i) {
      const std::string& label = earlier->names.varied[i];
      const std::string name = scaled_by(label);
      if (!name.empty() && !names_.find(name).empty() && !names_.is_state(names_.find(name)[0]) &&
          !is_given(name))
        earlier_factors_.push_back(
            {{},
             Column{label, elements<double>(earlier->varied, i), earlier->status.columns()},
             1,
             new_factor(name)});
    }
    for (const Sweep& factors : options_.scale) {
      const auto [source, size] = values_along(factors, "scale");
      const std::string label = new_factor(names_.label(names_.require(flag_name("scale"), factors.name)));
      batch_.varied.push_back({{}, source, 1, label});
      add_axis(label, size, 1);
    }
  }

  void add_samples() {
    if (options_.runs) add_axis("run", *options_.runs, 0);
    std::vector<const Sample*> samples;
    std::vector<int> drawn;
    for (const Sample& sample : options_.sample)
      for (const int element : names_.require(flag_name("sample"), sample.name)) {
        samples.push_back(&sample);
        drawn.push_back(element);
      }
    std::vector<std::vector<double>> weights = correlation_weights(options_, names_, drawn);
    for (int i = 0; i < std::ssize(drawn); ++i)
      vary({drawn[i]}, Draw{samples[i], i, std::move(weights[i])}, flag_name("sample"));
  }

  // A later value replaces an earlier one, and an element that varies overrides the value of its whole array.
  void add_fixed() {
    for (const Assignment& set : options_.set) {
      if (set_whole(set)) continue;
      const Match match = names_.require(flag_name("set"), set.name);
      if (set.array && set.array->values.size() > 1 && match.size() == 1)
        throw option_error("--set: `{}` is a single value; values for many runs go in --sweep or --table",
                           set.name);
      if (set.array) check_shape(set.array->origin, set.array->shape, set.name, names_.shape_of(match));
      for (std::size_t i = 0; i < match.size(); ++i)
        if (!varied_by_.contains(match[i]))
          fixed_[match[i]] = set.array ? set.array->values[i] : set.value;
        else if (match.size() == 1)
          refuse_twice(match[i], flag_name("set"));
    }
  }

  void continue_from(const InputFiles::Earlier& earlier) {
    const Result& result = earlier.result;
    const std::int64_t runs = result.status.columns();
    if (batch_.grid.empty() && runs > 1) {
      batch_.grid = result.grid;
      if (runs != result.runs) batch_.grid.assign(1, {"run", runs});
      batch_.runs = runs;
    }
    if (runs != batch_.runs && runs != 1)
      throw option_error(
          "--continue-from: the earlier result has {} runs, and this batch has {}; --branch-from continues "
          "each of those under each of these",
          runs, batch_.runs);
    take_over_ids(result, batch_.ids);
    take_over(earlier, "continue-from", 1);
  }

  // The earlier runs keep their axes if those still say what the runs have.
  void branch_from(const InputFiles::Earlier& earlier) {
    const Result& result = earlier.result;
    const std::int64_t runs = result.status.columns(), branches = batch_.runs;
    if (runs > run_limit / branches) throw UserError("the batch has more than the limit of 2^48 runs");
    branch_ids(result, batch_.ids);
    const std::size_t own = batch_.varied.size();
    take_over(earlier, "branch-from", branches);
    const auto is_inherited = [&](const Axis& axis) {
      return axis.name == "run" ||
             std::ranges::any_of(std::span(batch_.varied).subspan(own), [&](const Varied& varied) {
               return std::get<Column>(varied.source).name == axis.name &&
                      (varied.factor.empty() || varied.factor == axis.name);
             });
    };
    const bool keeps_axes = runs == result.runs && std::ranges::all_of(result.grid, is_inherited);
    std::vector<Axis> slower = result.grid;
    if (!keeps_axes) slower.assign(1, {"run", runs});
    batch_.grid.insert(batch_.grid.begin(), slower.begin(), slower.end());
    batch_.runs *= runs;
  }

  void add_chains() {
    const Match match = names_.find(options_.carry);
    const std::string label = match.empty() ? options_.carry : names_.label(match);
    const std::array names{label, factor_label({&label, 1}, 0)};
    for (const std::string& name : names) {
      std::int64_t spacing = 1;
      for (const Axis& axis : batch_.grid | std::views::reverse) {
        if (axis.name == name) return void(batch_.chains = Chains{axis.size, spacing});
        spacing *= axis.size;
      }
    }
    throw option_error("--carry {0}: the batch has no such axis; add --sweep {0}=VALUES", options_.carry);
  }

  // If nothing else makes a batch, the `run` columns of inputs and doses do.
  void add_forcing(ForcingFiles forcing) {
    std::vector<const RunTable*> numbered = forcing.given();
    std::erase_if(numbered, [](const RunTable* table) { return table->find("run") == nullptr; });
    if (batch_.grid.empty() && !numbered.empty()) {
      const RunTable& first = *std::ranges::min(numbered, {}, &RunTable::first_run);
      const std::int64_t runs = std::ranges::max(numbered, {}, &RunTable::last_run)->last_run() + 1;
      if (first.first_run() > 0)
        throw option_error(
            "{}: `run` starts at {}, but runs count from 0, so run 0 would have no rows; head the column "
            "`id` to get a "
            "run for each of its values, or ask for --runs {}",
            first.table().where(), first.first_run(), runs);
      if (runs > 1) add_axis("run", runs, batch_.varied.size());
    }
    batch_.forcing = std::move(forcing);
  }

  std::span<const std::string> ids() const { return batch_.ids; }

  Batch finish() && {
    if (!options_.sample.empty() && batch_.grid.empty())
      throw option_error("--sample needs the number of runs: add --runs N");
    for (const std::size_t i : by_subject_)
      batch_.varied[i].period = batch_.runs / std::get<Column>(batch_.varied[i].source).size;
    batch_.fixed.assign(fixed_.begin(), fixed_.end());
    return std::move(batch_);
  }

 private:
  std::pair<decltype(Varied::source), std::int64_t> values_along(const Sweep& sweep, std::string_view flag) {
    if (!sweep.on_gpu) return {&sweep.values, sweep.values.size()};
    if (sweep.on_gpu->size == 0) throw option_error("{} {} has no values", flag_name(flag), sweep.name);
    note_place(*sweep.on_gpu);
    return {*sweep.on_gpu, sweep.on_gpu->size};
  }

  std::string new_factor(const std::string& name) {
    batch_.scaled.push_back(name);
    return factor_label(batch_.scaled, batch_.scaled.size() - 1);
  }

  // Before the samples and the fixed values have been added.
  bool is_given(const std::string& name) const {
    const Match match = names_.find(name);
    const auto overlaps = [&](const auto& given) {
      return std::ranges::find_first_of(match, names_.find(given.name)) != match.end();
    };
    return !is_left_alone(name) || std::ranges::any_of(options_.set, overlaps) ||
           std::ranges::any_of(options_.sample, overlaps);
  }

  // What this job does not give itself is taken over. Each earlier run serves `period` adjacent ones.
  void take_over(const InputFiles::Earlier& earlier, std::string_view flag, std::int64_t period) {
    const Result& result = earlier.result;
    const std::size_t own = batch_.varied.size();
    // First, while `is_free` still tells what this job leaves alone.
    const std::vector<Varied> tangents = carried_sensitivities(
        earlier, options_, names_, [this](const std::string& name) { return is_left_alone(name); });
    const auto take = [&](const std::string& name, bool is_state, const double* values) {
      for (const int target : names_.find(name))
        if (names_.is_state(target) == is_state && is_free(target))
          vary({target}, Column{name, values, result.status.columns()}, flag_name(flag));
    };
    for (std::size_t i = 0; i < result.names.varied.size(); ++i)
      if (scaled_by(result.names.varied[i]).empty())
        take(result.names.varied[i], false, elements<double>(result.varied, i));
    batch_.varied.insert(batch_.varied.end(), earlier_factors_.begin(), earlier_factors_.end());
    const std::vector<std::string>& labels = names_.manifest().states.labels;
    const std::set<std::string_view> states(labels.begin(), labels.end());
    for (std::size_t i = 0; i < result.names.final.size(); ++i)
      if (states.contains(result.names.final[i])) take(result.names.final[i], true, earlier.final[i].data());
    batch_.varied.insert(batch_.varied.end(), tangents.begin(), tangents.end());
    for (Varied& taken : std::span(batch_.varied).subspan(own)) taken.period = period;
    batch_.continues_sensitivities = !tangents.empty();
    for (const Assignment& set : result.set) take_over_value(set);
    if (std::ranges::none_of(result.names.final,
                             [&](const std::string& name) { return !names_.find(name).empty(); }))
      throw option_error("{}: the earlier result has none of this model's states", flag_name(flag));
    if (!options_.start) batch_.start = common_end(result, flag);
    batch_.continuations = result.continuations + 1;
  }

  // Returns whether it is a constant or a large matrix.
  bool set_whole(Assignment set) {
    std::erase(set.name, '`');
    const abi::MatrixParameter* matrix = find_matrix(names_.manifest(), set.name);
    if (matrix == nullptr && !names_.manifest().constants.contains(set.name)) return false;
    if (matrix != nullptr && set.array)
      check_shape(set.array->origin, set.array->shape, set.name, std::array{matrix->rows, matrix->columns});
    std::vector<Assignment>& list = matrix != nullptr ? batch_.matrices : batch_.constants;
    std::erase_if(list, [&](const Assignment& earlier) { return earlier.name == set.name; });
    list.push_back(std::move(set));
    return true;
  }

  // A result has NaN for a large matrix that was given as an array.
  void take_over_value(const Assignment& set) {
    const auto is_given = [&](const Assignment& own) { return replaced(own.name, "`", "") == set.name; };
    if (std::ranges::any_of(options_.set, is_given)) return;
    if (std::isnan(set.value))
      throw option_error(
          "the earlier result was solved with another `{0}`, which it does not hold; add --set {0}=…",
          set.name);
    if (set_whole(set)) return;
    for (const int target : names_.find(set.name))
      if (is_free(target)) fixed_[target] = set.value;
  }

  void add_array_column(const Column& column) {
    const Match match = names_.find_heading(column.name);
    check_shape("each row of the table", column.shape, column.name, names_.shape_of(match));
    const std::int64_t pitch = column.element_stride * (column.is_float ? sizeof(float) : sizeof(double));
    for (std::int64_t i = 0; i < std::ssize(match); ++i)
      add_column({names_.name_of(match[i]), static_cast<const std::byte*>(column.data) + i * pitch,
                  column.size, column.gpu, column.stride, column.is_float});
  }

  void add_column(const Column& column) {
    if (!column.shape.empty()) return add_array_column(column);
    if (!column.labels.empty()) throw UserError(fmt::format("table: `{}` must hold numbers", column.name));
    note_place(column);
    vary(names_.find_heading(column.name), column, message("the table"));
  }

  void set_ids(const Table& table, const TableColumn& column) {
    if (!batch_.ids.empty()) throw UserError(fmt::format("{}: two columns stand for `id`", table.where()));
    check_ids(table, column);
    for (const double label : column.numbers)
      batch_.ids.push_back(column.labels[static_cast<std::size_t>(label)]);
  }

  bool is_left_alone(const std::string& name) const {
    return std::ranges::all_of(names_.find(name), [&](int target) { return is_free(target); });
  }

  void note_place(const Column& column) {
    const auto place = [](const Column& of) {
      return of.gpu ? fmt::format("on gpu:{}", *of.gpu) : "in host memory";
    };
    if (!first_column_) first_column_ = column;
    if (column.gpu != first_column_->gpu)
      throw UserError(fmt::format("the inputs are on different devices: `{}` is {}, and `{}` is {}",
                                  first_column_->name, place(*first_column_), column.name, place(column)));
    batch_.gpu = column.gpu;
  }

  bool is_free(int target) const { return !varied_by_.contains(target) && !fixed_.contains(target); }

  [[noreturn]] void refuse_twice(int target, const Message& origin) const {
    throw option_error("`{}` is given twice, by {} and by {}", names_.name_of(target), varied_by_.at(target),
                       origin);
  }

  void vary(const Match& targets, decltype(Varied::source) source, const Message& origin) {
    for (const int target : targets)
      if (!varied_by_.emplace(target, origin).second) refuse_twice(target, origin);
    batch_.varied.push_back({targets, std::move(source)});
  }

  // The new axis is the fastest so far, and the last `members` of the varied values lie along it.
  void add_axis(std::string name, std::int64_t size, std::size_t members) {
    if (size > run_limit / batch_.runs) throw UserError("the batch has more than the limit of 2^48 runs");
    batch_.runs *= size;
    for (Varied& slower : batch_.varied | std::views::take(batch_.varied.size() - members))
      slower.period *= size;
    batch_.grid.push_back({std::move(name), size});
  }

  const Options& options_;
  const SettableNames& names_;
  Batch batch_;
  std::optional<Column> first_column_;
  std::map<int, Message> varied_by_;
  std::map<int, double> fixed_;
  std::vector<std::size_t> by_subject_;  // varied values that follow the ids of an earlier result
  std::vector<Varied> earlier_factors_;
};

}  // namespace

Spread spread(const Batch& batch, std::int64_t most_runs) {
  if (batch.runs <= most_runs) return {batch.runs};
  std::int64_t step = (batch.runs - 1) / most_runs + 1;
  while (std::gcd(step, batch.runs / batch.grid[0].size) != 1) ++step;
  return {(batch.runs - 1) / step + 1, step};
}

void thin_out(Batch& batch, std::int64_t most_runs) {
  if (batch.runs <= most_runs) return;
  const auto [runs, step] = spread(batch, most_runs);
  batch.runs = runs;
  batch.step = step;
  batch.grid.assign(1, {"run", runs});
  batch.ids.clear();
}

Batch make_batch(const Options& options, const SettableNames& names, InputFiles& files) {
  files.ignore(options.ignore);
  const bool branches = !options.branch_from.empty();
  const ResultSource& source = branches ? options.branch_from : options.continue_from;
  if (names.manifest().history_record_bytes > 0 && (!source.empty() || !options.carry.empty()))
    throw option_error(
        "--continue-from, --branch-from and --carry cannot go on with a delay equation, since a result does "
        "not hold "
        "a run's past; use --warmup or events instead");
  if (names.manifest().has_delayed_events && (!source.empty() || !options.carry.empty()))
    throw option_error(
        "--continue-from, --branch-from and --carry cannot go on with delayed events, since a result does "
        "not hold those that still wait; use --warmup instead");
  const InputFiles::Earlier* earlier =
      source.empty() ? nullptr : &files.earlier(source, continuation_flag(options));
  BatchBuilder builder(options, names);
  builder.add_table(files);
  ForcingFiles forcing = read_forcing(options, names.manifest(), files);
  if (earlier == nullptr || earlier->result.ids.empty()) builder.add_subjects(forcing);
  if (forcing.records)
    builder.add_covariates(*forcing.records,
                           builder.ids().empty() && earlier != nullptr ? earlier->result.ids : builder.ids());
  builder.add_sweeps();
  builder.add_factors(earlier != nullptr ? &earlier->result : nullptr);
  builder.add_samples();
  builder.add_fixed();
  if (earlier != nullptr) branches ? builder.branch_from(*earlier) : builder.continue_from(*earlier);
  builder.add_forcing(std::move(forcing));
  if (!options.carry.empty()) builder.add_chains();
  return std::move(builder).finish();
}

}  // namespace odec
