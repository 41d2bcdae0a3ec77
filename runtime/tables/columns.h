// What filling a long column takes.
#pragma once

#include <cstddef>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace odec {

// Asks for large pages too, since touching the usual ones costs more than parsing what goes into them.
void reserve_numbers(std::vector<double>& numbers, std::size_t count);

// Numbers texts in the order of their first appearance. They must outlive it.
class Labels {
 public:
  double number_of(std::string_view text) {
    const auto [entry, is_new] = numbers_.try_emplace(text, static_cast<double>(texts_.size()));
    if (is_new) texts_.push_back(text);
    return entry->second;
  }
  const std::vector<std::string_view>& texts() const { return texts_; }

 private:
  std::unordered_map<std::string_view, double> numbers_;
  std::vector<std::string_view> texts_;
};

}  // namespace odec
