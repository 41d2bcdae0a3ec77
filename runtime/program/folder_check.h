// Whether a program that was compiled beforehand can do a job. Each throws UserError, saying how to compile
// it.
#pragma once

#include <filesystem>

#include "runtime/program/program.h"

namespace odec {

void check_target(const abi::Manifest& manifest, const CodeTarget& target,
                  const std::filesystem::path& folder);

void check_request(const abi::Manifest& manifest, const ProgramRequest& request,
                   const std::filesystem::path& folder);

void check_variant(const abi::Manifest& manifest, const ModelVariant& variant,
                   const std::filesystem::path& folder);

}  // namespace odec
