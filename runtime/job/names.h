#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "runtime/abi/manifest.h"
#include "runtime/options/message.h"

namespace odec {

// Finds a model's settable values by the names that users type: `k`, `x(0)`, `w[1, 2]`, or `w` for all
// elements.
class SettableNames {
 public:
  // Indices into the manifest's `settable`.
  using Match = std::vector<int>;

  explicit SettableNames(const abi::Manifest& manifest);

  // Empty if there is no such name.
  Match find(std::string_view typed) const;
  // A heading may also differ in case, if only one name then fits, and end in a unit.
  Match find_heading(std::string_view heading) const;
  // Throws UserError, which starts with `context` and says what may have been meant.
  [[noreturn]] void refuse(const Message& context, std::string_view typed, const Message& advice = {}) const;
  Match require(const Message& context, std::string_view typed) const;

  const abi::Manifest& manifest() const { return *manifest_; }
  const std::string& name_of(int index) const { return manifest_->settable.labels[index]; }
  bool is_state(int index) const { return manifest_->settable_values[index].is_state; }
  // Empty for a scalar.
  std::string array_of(int index) const { return groups_[index] != nullptr ? groups_[index]->name : ""; }
  std::vector<std::int64_t> shape_of(const Match& match) const;
  // What results call it: "k", "x[3](0)", or "x(0)" for a whole array.
  std::string label(const Match& match) const;

 private:
  Match lookup(const std::string& name, bool initial_value) const;

  const abi::Manifest* manifest_;
  std::vector<const ColumnGroup*> groups_;  // of each value, or null
  std::unordered_map<std::string, Match> by_name_;
  std::unordered_multimap<std::string, std::string> by_lower_case_;
};

}  // namespace odec
