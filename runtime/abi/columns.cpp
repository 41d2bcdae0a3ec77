#include "runtime/abi/columns.h"

#include <algorithm>
#include <tuple>

namespace odec::abi {

std::vector<int> Columns::find(std::string_view name) const {
  if (const auto label = std::ranges::find(labels, name); label != labels.end())
    return {static_cast<int>(label - labels.begin())};
  std::vector<int> found;
  for (const ColumnGroup& group : groups)
    for (std::int64_t i = 0; group.name == name && i < group.size(); ++i)
      found.push_back(static_cast<int>(group.offset + i));
  return found;
}

bool groups_fit(std::span<const ColumnGroup> groups, std::int64_t columns) {
  return std::ranges::all_of(groups, [&](const ColumnGroup& group) {
    if (group.offset < 0 || group.offset >= columns) return false;
    // By division, since the product of a damaged file's extents may overflow.
    std::int64_t left = columns - group.offset;
    for (const std::int64_t extent : group.shape) left = extent > 0 ? left / extent : 0;
    return left > 0;
  });
}

void ColumnsBuilder::add(std::string label, ColumnGroup group) {
  const auto identity = [](const ColumnGroup& of) { return std::tie(of.name, of.shape, of.by); };
  if (identity(group) != identity(open_)) {
    close_group();
    open_ = std::move(group);
    open_.offset = columns_.size();
  }
  columns_.labels.push_back(std::move(label));
}

void ColumnsBuilder::close_group() {
  if (open_.name.empty()) return;
  if (const std::int64_t count = columns_.size() - open_.offset; count != open_.size()) open_.shape = {count};
  columns_.groups.push_back(open_);
}

Columns ColumnsBuilder::finish() && {
  close_group();
  return std::move(columns_);
}

}  // namespace odec::abi
