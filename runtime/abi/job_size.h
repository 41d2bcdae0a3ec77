#pragma once

#include <string_view>

namespace odec::abi {

// What a program's CPU code is made for. Each can do any job, and gives a run the same bits.
enum class JobSize {
  single,  // as `few`, but bytecode if the run may be brief and more can be compiled on demand
  few,     // each thread solves one run at a time, with vectors across its variables
  batch,   // vectors across runs, unless the model is large
};
inline constexpr std::string_view job_size_names[] = {"single", "few", "batch"};

}  // namespace odec::abi
