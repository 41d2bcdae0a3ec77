#pragma once

#include "runtime/device/cuda_shared.h"

namespace odec::cuda {

// Both need the context to be current.
std::shared_ptr<CUstream_st> new_stream(CUcontext context);
// `side` is never given a kernel, so it can reach the queue of one that is running.
std::unique_ptr<Stream> make_stream(Device& device, SharedGpu& gpu, CUstream side,
                                    std::optional<std::uintptr_t> borrowed);

}  // namespace odec::cuda
