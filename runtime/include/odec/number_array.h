#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace odec {

struct NumberArray {
  std::vector<std::int64_t> shape;
  std::vector<double> values;  // the last index varies fastest
  std::string origin;          // for messages, such as the name of its file
};

}  // namespace odec
