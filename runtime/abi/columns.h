// The columns of an array of inputs or outputs. Labels are for people; programs go by the groups.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/include/odec/columns.h"

namespace odec::abi {

struct Columns {
  std::vector<std::string> labels;  // such as "k", "x[3]" and "d(x[3])/d(k)"
  std::vector<ColumnGroup> groups;

  std::int64_t size() const { return std::ssize(labels); }
  bool empty() const { return labels.empty(); }

  // The column with this label, or else all columns of the groups with this name.
  std::vector<int> find(std::string_view name) const;
  bool contains(std::string_view name) const { return !find(name).empty(); }
};

// Whether every group lies within so many columns.
bool groups_fit(std::span<const ColumnGroup> groups, std::int64_t columns);

class ColumnsBuilder {
 public:
  // `group` has no name for a plain scalar, and otherwise the shape of the whole array. Adjacent columns that
  // describe their group alike are joined.
  void add(std::string label, ColumnGroup group = {});
  Columns finish() &&;

 private:
  void close_group();

  Columns columns_;
  ColumnGroup open_;
};

}  // namespace odec::abi
