#pragma once

#include "odec/result.h"
#include "runtime/device/device.h"

namespace odec {

// All of `from`, to a place within `to`.
Copy copy_of(const Array& from, const Array& to, std::int64_t to_row, std::int64_t to_column);

}  // namespace odec
