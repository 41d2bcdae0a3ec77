#pragma once

#include "compiler/plan.h"
#include "runtime/abi/manifest.h"

namespace odec {

// The manifest of one pass's program, without its code.
abi::Manifest describe(const CompilePlan& plan, const PassPlan& pass, const CompileOptions& options);

// The content of abi::matrix_file.
std::string matrix_buffer(const symbolic::Graph& graph, const abi::Manifest& manifest);

}  // namespace odec
