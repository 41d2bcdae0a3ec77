#include "runtime/job/continuation.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "compiler/support/labels.h"
#include "runtime/options/message.h"
#include "runtime/results/arrays.h"

namespace odec {

double common_end(const Result& result, std::string_view flag) {
  std::optional<double> end;
  for (std::int64_t run = 0; run < result.status.columns(); ++run) {
    if (elements<abi::Status>(result.status)[run] > abi::Status::stopped) continue;
    const double reached = elements<double>(result.reached)[run];
    if (end.value_or(reached) != reached)
      throw option_error(
          "{}: the earlier runs ended or were stopped at different times, such as "
          "{} and {}; say when these begin with --start",
          flag_name(flag), *end, reached);
    end = reached;
  }
  if (!end)
    throw option_error("{}: no earlier run reached its end; say when these begin with --start",
                       flag_name(flag));
  // A rest point holds at any time.
  return std::isinf(*end) ? 0 : *end;
}

void take_over_ids(const Result& earlier, std::vector<std::string>& ids) {
  if (earlier.ids.empty()) return;
  const std::int64_t runs = earlier.status.columns();
  const auto earlier_id = [&](std::int64_t run) -> const std::string& {
    return earlier.ids[earlier.subject_of(run)];
  };
  if (ids.empty()) {
    const std::int64_t runs_each = earlier.run_numbers.present() ? 1 : runs / std::ssize(earlier.ids);
    for (std::int64_t run = 0; run < runs; run += runs_each) ids.push_back(earlier_id(run));
  }
  for (std::int64_t run = 0; run < runs && runs > 1; ++run)
    if (const std::string& id = ids[run / (runs / std::ssize(ids))]; id != earlier_id(run))
      throw option_error("--continue-from pairs runs by number, but run {} has the id `{}` now, and had `{}`",
                         run, id, earlier_id(run));
}

void branch_ids(const Result& earlier, std::vector<std::string>& ids) {
  if (ids.empty()) return take_over_ids(earlier, ids);
  if (!earlier.ids.empty())
    throw option_error(
        "--branch-from: the earlier runs have ids, so --table cannot give others; --ignore that column");
  const std::vector<std::string> own = ids;
  for (std::int64_t run = 1; run < earlier.status.columns(); ++run) ids.append_range(own);
}

// By the chain rule, the tangent of a state that is taken over starts where the earlier one ended. A
// sensitivity to an initial value that this job gives has no past.
std::vector<Varied> carried_sensitivities(const InputFiles::Earlier& earlier, const Options& options,
                                          const SettableNames& names,
                                          const std::function<bool(const std::string&)>& is_left_alone) {
  const abi::Manifest& model = names.manifest();
  std::vector<std::string> sensitivities = model.sensitivities.labels;  // of a program folder
  for (const std::string& typed : options.sensitivity)
    for (const int target : names.find(typed))
      if (!std::ranges::contains(sensitivities, names.name_of(target)))
        sensitivities.push_back(names.name_of(target));
  std::map<std::string_view, const std::vector<double>*> columns;
  for (std::size_t i = 0; i < earlier.final.size(); ++i)
    columns[earlier.result.names.final[i]] = &earlier.final[i];

  std::vector<Varied> tangents;
  for (const std::string& by : sensitivities) {
    const bool is_state = model.states.contains(by);
    if (is_state && !is_left_alone(by)) continue;
    for (const std::string& state : model.states.labels) {
      if (!columns.contains(state) || !is_left_alone(state)) continue;
      const std::string label = derivative_label(state, by, is_state);
      if (const auto found = columns.find(label); found != columns.end())
        tangents.push_back({{}, Column{label, found->second->data(), std::ssize(*found->second)}});
      else if (!is_state && is_left_alone(by))
        throw option_error(
            "{}: the earlier result has no `{}`, so the effect of `{}` until then is unknown; "
            "solve it "
            "again with that --sensitivity, or --set `{}` here for its effect from now on",
            flag_name(continuation_flag(options)), label, by, by);
    }
  }
  return tangents;
}

}  // namespace odec
