#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace odec {

// Adjacent columns that belong together: elements of one array, derivatives, or both. A column that is in no
// group is a plain scalar. Several groups may share a name, as after `--save x[1],y,x[3]`.
struct ColumnGroup {
  std::string name;  // "x" for the columns x[1] and x[2], and "d(x)/d(k)" for their derivatives
  // The last index varies fastest. It is empty for a scalar, and one-dimensional for a part of an array.
  std::vector<std::int64_t> shape;
  std::int64_t offset = 0;  // of the first column
  // For a derivative: the scalar or array that is differentiated, and the parameter or state that it is
  // differentiated by.
  std::string derivative_of;
  std::string by;

  std::int64_t size() const {
    std::int64_t product = 1;
    for (const std::int64_t extent : shape) product *= extent;
    return product;
  }
};

}  // namespace odec
