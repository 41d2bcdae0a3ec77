#include "runtime/job/batch.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>

#include "compiler/support/errors.h"
#include "runtime/options/check.h"
#include "runtime/options/message.h"
#include "runtime/results/arrays.h"

namespace odec {
namespace {

using Match = SettableNames::Match;

class BatchBuilder {
 public:
  BatchBuilder(const Options& options, const SettableNames& names) : options_(options), names_(names) {}

  void add_table(const std::vector<Column>& columns, std::string_view origin) {
    for (const Column& column : columns) {
      const Match match = names_.find_heading(column.name);
      if (match.empty()) names_.refuse(message("{}", origin), column.name);
      if (column.size != columns[0].size || column.size == 0)
        throw UserError(
            fmt::format("{}: `{}` has {} values and `{}` has {}, but each needs one for every run", origin,
                        columns[0].name, columns[0].size, column.name, column.size));
      if (!column.labels.empty())
        throw UserError(fmt::format("{}: `{}` must hold numbers", origin, column.name));
      note_place(column);
      vary(match, column, message("the table"));
    }
    if (!columns.empty()) add_axis("run", columns[0].size, columns.size());
  }

  void add_sweeps() {
    for (const Sweep& sweep : options_.sweep) {
      const Match match = names_.require(flag_name("sweep"), sweep.name);
      if (sweep.on_gpu) {
        if (sweep.on_gpu->size == 0) throw option_error("--sweep {} has no values", sweep.name);
        note_place(*sweep.on_gpu);
        vary(match, *sweep.on_gpu, flag_name("sweep"));
      } else {
        vary(match, &sweep.values, flag_name("sweep"));
      }
      add_axis(names_.label(match), sweep.on_gpu ? sweep.on_gpu->size : sweep.values.size(), 1);
    }
  }

  void add_samples() {
    if (options_.runs) add_axis("run", *options_.runs, 0);
    int dimension = 0;
    for (const Sample& sample : options_.sample)
      for (const int element : names_.require(flag_name("sample"), sample.name))
        vary({element}, Draw{&sample, dimension++}, flag_name("sample"));
  }

  // A later value replaces an earlier one, and an element that varies overrides the value of its whole array.
  void add_fixed() {
    for (const Assignment& set : options_.set) {
      const Match match = names_.require(flag_name("set"), set.name);
      for (const int target : match)
        if (!varied_by_.contains(target))
          fixed_[target] = set.value;
        else if (match.size() == 1)
          refuse_twice(target, flag_name("set"));
    }
  }

  // What this job does not give itself is taken over, run by run.
  void continue_from(const InputFiles::Earlier& earlier) {
    const Result& result = earlier.result;
    const std::int64_t runs = result.status.columns();
    if (batch_.grid.empty() && runs > 1) {
      batch_.grid = result.grid;
      if (runs != result.runs) batch_.grid.assign(1, {"run", runs});
      batch_.runs = runs;
    }
    if (runs != batch_.runs && runs != 1)
      throw option_error("--continue-from: the earlier result has {} runs, and this batch has {}", runs,
                         batch_.runs);
    const auto take_over = [&](const std::string& name, bool is_state, const double* values) {
      for (const int target : names_.find(name))
        if (names_.is_state(target) == is_state && is_free(target))
          vary({target}, Column{name, values, runs}, flag_name("continue-from"));
    };
    for (std::size_t i = 0; i < result.names.varied.size(); ++i)
      take_over(result.names.varied[i], false, elements<double>(result.varied, i));
    for (std::size_t i = 0; i < result.names.final.size(); ++i)
      take_over(result.names.final[i], true, earlier.final[i].data());
    for (const Assignment& set : result.set)
      for (const int target : names_.find(set.name))
        if (is_free(target)) fixed_[target] = set.value;
    if (std::ranges::none_of(result.names.final,
                             [&](const std::string& name) { return !names_.find(name).empty(); }))
      throw option_error("--continue-from: the earlier result has none of this model's states");
    if (!options_.start) batch_.start = common_end(result);
    batch_.continuations = result.continuations + 1;
  }

  // If nothing else makes a batch, the `run` columns of inputs and doses do.
  void add_forcing(ForcingTables forcing) {
    if (batch_.grid.empty() && forcing.runs > 1) add_axis("run", forcing.runs, batch_.varied.size());
    batch_.forcing = std::move(forcing);
  }

  Batch finish() && {
    if (!options_.sample.empty() && batch_.grid.empty())
      throw option_error("--sample needs the number of runs: add --runs N");
    batch_.fixed.assign(fixed_.begin(), fixed_.end());
    return std::move(batch_);
  }

 private:
  static double common_end(const Result& result) {
    std::optional<double> end;
    for (std::int64_t run = 0; run < result.status.columns(); ++run) {
      if (elements<abi::Status>(result.status)[run] > abi::Status::stopped) continue;
      const double reached = elements<double>(result.reached)[run];
      if (end.value_or(reached) != reached)
        throw option_error(
            "--continue-from: the earlier runs ended or were stopped at different times, such as "
            "{} and {}; say when these begin with --start",
            *end, reached);
      end = reached;
    }
    if (!end)
      throw option_error(
          "--continue-from: no earlier run reached its end; say when these begin with --start");
    return *end;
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
}

Batch make_batch(const Options& options, const SettableNames& names, InputFiles& files) {
  BatchBuilder builder(options, names);
  if (options.table.file.empty()) {
    builder.add_table(options.table.columns, "table");
  } else {
    const Table& table = files.table(
        "table", options.table,
        [&](std::string_view heading) {
          return names.find_heading(heading).empty() ? CellKind::unknown : CellKind::number;
        },
        [&](const Table& header) {
          for (const TableColumn& column : header.columns)
            if (column.kind == CellKind::unknown) names.refuse(message("{}", header.where()), column.name);
        });
    std::vector<Column> columns;
    columns.reserve(table.columns.size());
    for (const TableColumn& column : table.columns)
      columns.push_back({column.name, column.numbers.data(), table.rows});
    builder.add_table(columns, table.where());
  }
  builder.add_sweeps();
  builder.add_samples();
  builder.add_fixed();
  if (!options.continue_from.empty()) builder.continue_from(files.earlier(options.continue_from));
  builder.add_forcing(read_forcing(options, names.manifest(), files));
  return std::move(builder).finish();
}

}  // namespace odec
