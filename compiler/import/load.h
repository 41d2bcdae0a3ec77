// Reads a model in any format that odec knows: its own language, CellML, SBML or XPPAUT. The content decides.
#pragma once

#include "compiler/model/load.h"

namespace odec::importers {

// Throw UserError.
syntax::File read_model(const Source& source, const model::Request& request = {});
model::Model load_model(const Source& source, const model::Request& request = {});
model::Model load_model_file(const std::filesystem::path& path, const model::Request& request = {});

}  // namespace odec::importers
