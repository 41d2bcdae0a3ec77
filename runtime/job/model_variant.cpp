#include "runtime/job/model_variant.h"

#include <algorithm>

#include "compiler/support/text.h"
#include "runtime/job/continuation.h"
#include "runtime/options/message.h"

namespace odec {
namespace {

// The array or the scalar that a typed name belongs to.
std::string variable_of(std::string_view typed) {
  return replaced(trimmed(typed.substr(0, typed.find('['))), "`", "");
}

std::vector<Assignment> all_assignments(const Options& options, const Result* earlier) {
  std::vector<Assignment> all = earlier != nullptr ? earlier->set : std::vector<Assignment>();
  all.append_range(options.set);
  return all;
}

std::set<std::string> used_by_element(const Options& options, const Result* earlier) {
  std::set<std::string> names;
  for (const Assignment& set : all_assignments(options, earlier))
    if (set.name.ends_with(']')) names.insert(variable_of(set.name));
  for (const auto* axes : {&options.sweep, &options.scale})
    for (const Sweep& sweep : *axes) names.insert(variable_of(sweep.name));
  for (const Sample& sample : options.sample) names.insert(variable_of(sample.name));
  for (const Column& column : options.table.columns) names.insert(variable_of(column.name));
  for (const auto* lists : {&options.vary, &options.sensitivity})
    for (const std::string& list : *lists)
      for (const std::string& name : split_list(list)) names.insert(variable_of(name));
  if (earlier != nullptr)
    for (const std::string& name : earlier->names.varied) names.insert(variable_of(name));
  return names;
}

}  // namespace

void choose_variant(ProgramSource& source, SettableNames& names, const Options& options, InputFiles& files) {
  const ResultSource& before = options.branch_from.empty() ? options.continue_from : options.branch_from;
  const Result* earlier =
      before.empty() ? nullptr : &files.earlier(before, continuation_flag(options)).result;
  ModelVariant wanted;
  const auto choose = [&] {
    source.choose(wanted);
    names = SettableNames(source.description());
  };
  for (const Assignment& set : all_assignments(options, earlier)) {
    const std::string name = replaced(set.name, "`", "");
    if (!source.description().constants.contains(name)) continue;
    if (set.array) throw option_error("--set: the constant `{}` takes a single number", name);
    wanted.constants[name] = set.value;
  }
  // Which matrices are large depends on the constants.
  if (wanted.constants != source.variant().constants) choose();
  const std::vector<abi::MatrixParameter>& matrices = source.description().matrices;
  if (!matrices.empty() || !source.variant().by_element.empty())
    for (const std::string& name : used_by_element(options, earlier))
      if (source.variant().by_element.contains(name) ||
          std::ranges::contains(matrices, name, &abi::MatrixParameter::name))
        wanted.by_element.insert(name);
  if (wanted != source.variant()) choose();
}

}  // namespace odec
