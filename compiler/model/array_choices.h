#pragma once

#include <set>
#include <string>

namespace odec::model {

// Which large matrices and long arrays become an expression for each entry after all.
struct ArrayChoices {
  std::set<std::string> by_element;  // parameters whose elements are set or differentiated by one by one
  bool writes_all_out = false;
  // Elements are simplified together, which pays until compiling them takes a noticeable time.
  size_t longest_written_out = 512;
};

}  // namespace odec::model
