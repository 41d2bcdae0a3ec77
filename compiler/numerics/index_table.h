#pragma once

#include <span>

#include "compiler/kernel/memory.h"

namespace odec::numerics {

// indices[member], without a table where they advance evenly, even if they wrap round once, as on a ring.
kernel::Int look_up_index(std::span<const double> indices, kernel::Int member);
bool needs_table(std::span<const double> indices);

}  // namespace odec::numerics
