#pragma once

#include "compiler/compile.h"
#include "runtime/abi/manifest.h"

namespace odec {

// A model with all that was decided for it before any code is recorded.
struct Job {
  model::Model model;
  derive::Problem problem;
  integrate::KernelConfig main;
  std::optional<integrate::KernelConfig> fallback;
  std::optional<double> default_start;
  std::optional<double> default_duration;
};

Job plan_job(const CompileOptions& options, Stopwatch& stopwatch);

// All of the manifest but its code.
abi::Manifest describe(const Job& job, const integrate::KernelConfig& program, const CompileOptions& options);

}  // namespace odec
