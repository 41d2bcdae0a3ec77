#pragma once

#include "compiler/model/model.h"

namespace odec::derive {

// The model in the time s = -t, so that integrating it forwards takes the original backwards. Times that the
// kernel is given are values of s, and it reports values of t. Throws UserError for what cannot run
// backwards.
model::Model in_reversed_time(model::Model model);

}  // namespace odec::derive
