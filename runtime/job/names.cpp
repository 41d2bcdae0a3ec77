#include "runtime/job/names.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/support/errors.h"
#include "compiler/support/spelling.h"
#include "compiler/support/text.h"
#include "runtime/options/message.h"
#include "runtime/tables/headings.h"

namespace odec {
namespace {

constexpr std::string_view initial_suffix = "(0)";

// Without backticks, "(0)" and the blanks in an index; and whether there was a "(0)".
std::pair<std::string, bool> bare_name(std::string_view typed) {
  const bool initial_value = typed.ends_with(initial_suffix);
  std::string name(trimmed(typed.substr(0, typed.size() - (initial_value ? initial_suffix.size() : 0))));
  std::erase(name, '`');
  name.erase(std::remove(std::ranges::find(name, '['), name.end(), ' '), name.end());
  return {name, initial_value};
}

}  // namespace

SettableNames::SettableNames(const abi::Manifest& manifest)
    : manifest_(&manifest), groups_(manifest.settable.size()) {
  for (int i = 0; i < manifest.settable.size(); ++i) by_name_[name_of(i)].push_back(i);
  for (const ColumnGroup& group : manifest.settable.groups)
    for (std::int64_t i = group.offset; i < group.offset + group.size(); ++i) {
      groups_[i] = &group;
      if (group.name != name_of(static_cast<int>(i))) by_name_[group.name].push_back(static_cast<int>(i));
    }
  for (const auto& [name, match] : by_name_) by_lower_case_.emplace(lower_case(name), name);
}

SettableNames::Match SettableNames::lookup(const std::string& name, bool initial_value) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() || (initial_value && !is_state(found->second[0])) ? Match() : found->second;
}

SettableNames::Match SettableNames::find(std::string_view typed) const {
  if (Match exact = lookup(std::string(typed), false); !exact.empty()) return exact;
  const auto [name, initial_value] = bare_name(typed);
  return lookup(name, initial_value);
}

SettableNames::Match SettableNames::find_heading(std::string_view heading) const {
  if (Match exact = find(heading); !exact.empty()) return exact;
  const auto [name, initial_value] = bare_name(heading);
  const std::string lower = lower_case(name);
  if (by_lower_case_.count(lower) == 1) return lookup(by_lower_case_.find(lower)->second, initial_value);
  return without_unit(heading) != heading ? find_heading(without_unit(heading)) : Match();
}

void SettableNames::refuse(const Message& context, std::string_view typed, const Message& advice) const {
  const std::string name = bare_name(typed).first;
  if (manifest_->folded.contains(name))
    throw option_error(
        "{}: `{}` was fixed when the program was compiled; compile it again with that name in --vary",
        context, name);
  if (manifest_->constants.contains(name))
    throw option_error("{}: `{}` is a `const`, so only --set can change it; make it a `param`", context,
                       name);
  if (const std::string array = name.substr(0, name.find('['));
      std::ranges::contains(manifest_->matrices, array, &abi::MatrixParameter::name))
    throw option_error("{}: `{}` is a large matrix, which is replaced whole; for its elements, add --vary {}",
                       context, array, array);
  if (const auto [first, end] = by_lower_case_.equal_range(lower_case(name)); std::distance(first, end) > 1) {
    const auto [one, other] = std::minmax(first->second, std::next(first)->second);
    throw option_error("{}: `{}` could be `{}` or `{}`; write it in the same case", context, name, one,
                       other);
  }
  std::vector<std::string> names = manifest_->settable.labels;
  for (const ColumnGroup& group : manifest_->settable.groups) names.push_back(group.name);
  const std::string suggestion = did_you_mean(name, names);
  throw option_error("{}: the model has no parameter or state `{}`{}", context, typed,
                     suggestion.empty()
                         ? message("; only what `param` and `state` declare can be set{}", advice)
                         : message("{}", suggestion));
}

SettableNames::Match SettableNames::require(const Message& context, std::string_view typed) const {
  Match match = find(typed);
  if (match.empty()) refuse(context, typed);
  return match;
}

std::vector<std::int64_t> SettableNames::shape_of(const Match& match) const {
  if (match.size() == 1) return {};
  const ColumnGroup& group = *groups_[match[0]];
  return group.size() == std::ssize(match) ? group.shape : std::vector{std::ssize(match)};
}

std::string SettableNames::label(const Match& match) const {
  return fmt::format("{}{}", match.size() == 1 ? name_of(match[0]) : array_of(match[0]),
                     is_state(match[0]) ? initial_suffix : "");
}

}  // namespace odec
