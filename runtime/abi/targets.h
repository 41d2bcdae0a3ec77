// The GPUs that code can be compiled for.
#pragma once

#include <string_view>

namespace odec::abi {

// Oldest first. The driver compiles PTX for the GPU that it names, and for any later one.
inline constexpr std::string_view gpu_architectures[] = {"sm_75", "sm_80",  "sm_86",  "sm_87",  "sm_89",
                                                         "sm_90", "sm_100", "sm_103", "sm_120", "sm_121"};

}  // namespace odec::abi
