#pragma once

#include <string>

#include "runtime/execution/plan.h"

namespace odec {

// The shapes, sizes, chunks and method, a line each.
std::string describe(const Job& job, const Plan& plan, std::span<Device* const> devices);

}  // namespace odec
