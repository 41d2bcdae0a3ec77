// A ColumnGroup as manifest.json and result.json hold it.
#pragma once

#include <nlohmann/json.hpp>

#include "runtime/include/odec/columns.h"

namespace odec {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ColumnGroup, name, shape, offset, derivative_of, by)

}  // namespace odec
