#pragma once

#include <string>

#include "runtime/execution/chunk_plan.h"

namespace odec {

// The shapes, sizes, chunks and method, a line each.
std::string describe(const Job& job, const ChunkPlan& plan, std::span<Device* const> devices);

}  // namespace odec
