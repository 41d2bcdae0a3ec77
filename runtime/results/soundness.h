#pragma once

#include "odec/result.h"

namespace odec {

// Whether the parts of a result that was read from files fit together, so that no index that follows from one
// can leave another.
bool is_sound(const Result& result);

}  // namespace odec
