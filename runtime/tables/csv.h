#pragma once

#include <functional>
#include <string_view>

#include "runtime/tables/table.h"

namespace odec {

// Fills `table` from delimited text, and calls `on_header` once the columns have their names.
void read_csv(std::string_view text, Table& table, const ExpectedColumns& expected,
              const std::function<void()>& on_header);

}  // namespace odec
