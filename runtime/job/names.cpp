#include "runtime/job/names.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/support/errors.h"
#include "compiler/support/spelling.h"
#include "runtime/tables/text.h"

namespace odec {
namespace {

constexpr std::string_view initial_suffix = "(0)";

std::string array_name(const std::string& name) {
  return name.ends_with(']') ? name.substr(0, name.rfind('[')) : name;
}

// Without backticks, "(0)" and the blanks in an index; and whether there was a "(0)".
std::pair<std::string, bool> bare_name(std::string_view typed) {
  const bool initial_value = typed.ends_with(initial_suffix);
  std::string name(trimmed(typed.substr(0, typed.size() - (initial_value ? initial_suffix.size() : 0))));
  std::erase(name, '`');
  name.erase(std::remove(name.begin() + std::ssize(array_name(name)), name.end(), ' '), name.end());
  return {name, initial_value};
}

}  // namespace

SettableNames::SettableNames(const abi::Manifest& manifest) : manifest_(manifest) {
  for (int i = 0; i < std::ssize(manifest.settable); ++i) {
    const std::string& name = manifest.settable[i].name;
    by_name_[name].push_back(i);
    if (array_name(name) != name) by_name_[array_name(name)].push_back(i);
  }
  for (const auto& [name, match] : by_name_) by_lower_case_.emplace(lower_case(name), name);
}

SettableNames::Match SettableNames::lookup(const std::string& name, bool initial_value) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() || (initial_value && !(*this)[found->second[0]].is_state) ? Match()
                                                                                           : found->second;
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
  return by_lower_case_.count(lower) == 1 ? lookup(by_lower_case_.find(lower)->second, initial_value)
                                          : Match();
}

void SettableNames::refuse(std::string_view context, std::string_view typed) const {
  const std::string name = bare_name(typed).first;
  if (std::ranges::any_of(manifest_.folded, [&](const std::string& folded) {
        return folded == name || array_name(folded) == name;
      }))
    throw UserError(fmt::format(
        "{}: `{}` was fixed when the program was compiled; compile it again with that name in --vary",
        context, name));
  if (const auto [first, end] = by_lower_case_.equal_range(lower_case(name)); std::distance(first, end) > 1) {
    const auto [one, other] = std::minmax(first->second, std::next(first)->second);
    throw UserError(
        fmt::format("{}: `{}` could be `{}` or `{}`; write it in the same case", context, name, one, other));
  }
  std::vector<std::string> names;
  names.reserve(manifest_.settable.size());
  for (const abi::Settable& settable : manifest_.settable)
    names.push_back(name.ends_with(']') ? settable.name : array_name(settable.name));
  const std::string suggestion = did_you_mean(name, names);
  throw UserError(
      fmt::format("{}: the model has no parameter or state `{}`{}", context, typed,
                  suggestion.empty() ? "; only what `param` and `state` declare can be set" : suggestion));
}

SettableNames::Match SettableNames::require(std::string_view context, std::string_view typed) const {
  Match match = find(typed);
  if (match.empty()) refuse(context, typed);
  return match;
}

std::string SettableNames::label(const Match& match) const {
  const abi::Settable& first = (*this)[match[0]];
  return fmt::format("{}{}", match.size() == 1 ? first.name : array_name(first.name),
                     first.is_state ? initial_suffix : "");
}

}  // namespace odec
