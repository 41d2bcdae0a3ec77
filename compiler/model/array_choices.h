#pragma once

#include <set>
#include <string>

namespace odec::model {

// Which large matrices become an expression for each entry after all.
struct ArrayChoices {
  std::set<std::string> by_element;  // parameters whose elements are set or differentiated by one by one
  bool writes_all_out = false;
};

}  // namespace odec::model
