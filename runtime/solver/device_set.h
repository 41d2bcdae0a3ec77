#pragma once

#include <span>

#include "runtime/execution/device_context.h"
#include "runtime/solver/job_sizer.h"

namespace odec {

// The devices that a solver has open, and the program that is loaded on them.
class DeviceSet {
 public:
  // No `gpus` means the CPU. What is already open stays so.
  void open(const std::vector<int>& gpus, std::optional<std::int64_t> threads);
  // Compiles and loads a program for the job, unless the present one can do it. Returns whether it loaded
  // one.
  bool provide_program(const ProgramSource& source, const SettableNames& names, const Options& options,
                       const Batch& batch);

  std::span<Device* const> devices() const { return devices_; }
  DeviceContexts contexts() const { return contexts_; }
  const Program& program() const { return program_; }
  // The program's own settable values, which may be fewer than the model's.
  const SettableNames& slots() const { return *slots_; }

  void note_solve(double milliseconds) { sizer_.note_solve(milliseconds); }

 private:
  JobSizer sizer_;
  std::vector<int> gpus_;
  std::optional<std::int64_t> threads_;
  std::vector<std::unique_ptr<DeviceContext>> contexts_;
  std::vector<Device*> devices_;

  std::optional<ProgramRequest> request_;
  Program program_;
  std::optional<SettableNames> slots_;
  bool is_loaded_ = false;  // whether the contexts have `program_`
};

}  // namespace odec
