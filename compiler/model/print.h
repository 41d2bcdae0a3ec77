#pragma once

#include <string>

#include "compiler/model/model.h"

namespace odec::model {

// Source text that loads to the same model, with arrays and functions written out.
std::string print_model(const Model& model);

}  // namespace odec::model
