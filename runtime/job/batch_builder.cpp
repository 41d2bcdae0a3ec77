#include "runtime/job/batch_builder.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "compiler/support/errors.h"
#include "compiler/support/labels.h"
#include "runtime/job/array_values.h"
#include "runtime/options/check.h"

namespace odec {

void BatchBuilder::add_axis(std::string name, std::int64_t size, std::size_t members) {
  if (size > run_limit / batch.runs) throw UserError("the batch has more than the limit of 2^48 runs");
  batch.runs *= size;
  for (Varied& slower : batch.varied | std::views::take(batch.varied.size() - members)) slower.period *= size;
  batch.grid.push_back({std::move(name), size});
}

void BatchBuilder::vary(const Match& targets, decltype(Varied::source) source, const Message& origin) {
  for (const int target : targets)
    if (!varied_by_.emplace(target, origin).second) refuse_twice(target, origin);
  batch.varied.push_back({targets, std::move(source)});
}

bool BatchBuilder::set_whole(Assignment set) {
  std::erase(set.name, '`');
  const abi::MatrixParameter* matrix = find_matrix(names.manifest(), set.name);
  if (matrix == nullptr && !names.manifest().constants.contains(set.name)) return false;
  if (matrix != nullptr && set.array)
    check_shape(set.array->origin, set.array->shape, set.name, std::array{matrix->rows, matrix->columns});
  std::vector<Assignment>& list = matrix != nullptr ? batch.matrices : batch.constants;
  std::erase_if(list, [&](const Assignment& earlier) { return earlier.name == set.name; });
  list.push_back(std::move(set));
  return true;
}

std::string BatchBuilder::new_factor(const std::string& name) {
  batch.scaled.push_back(name);
  return factor_label(batch.scaled, batch.scaled.size() - 1);
}

void BatchBuilder::note_place(const Column& column) {
  const auto place = [](const Column& of) {
    return of.gpu ? fmt::format("on gpu:{}", *of.gpu) : "in host memory";
  };
  if (!first_column_) first_column_ = column;
  if (column.gpu != first_column_->gpu)
    throw UserError(fmt::format("the inputs are on different devices: `{}` is {}, and `{}` is {}",
                                first_column_->name, place(*first_column_), column.name, place(column)));
  batch.gpu = column.gpu;
}

bool BatchBuilder::is_left_alone(const std::string& name) const {
  return std::ranges::all_of(names.find(name), [&](int target) { return is_free(target); });
}

void BatchBuilder::refuse_twice(int target, const Message& origin) const {
  throw option_error("`{}` is given twice, by {} and by {}", names.name_of(target), varied_by_.at(target),
                     origin);
}

Batch BatchBuilder::finish() && {
  if (!options.sample.empty() && batch.grid.empty())
    throw option_error("--sample needs the number of runs: add --runs N");
  for (const std::size_t i : by_subject_)
    batch.varied[i].period = batch.runs / std::get<Column>(batch.varied[i].source).size;
  batch.fixed.assign_range(fixed_);
  return std::move(batch);
}

}  // namespace odec
