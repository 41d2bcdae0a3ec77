#include "runtime/device/cuda_driver.h"

#include <fmt/format.h>

#include "runtime/device/device.h"
#include "runtime/platform/library.h"
#include "runtime/platform/process.h"

namespace odec::cuda {
namespace {

// 11.0, which has all the attributes that we ask for.
constexpr int oldest_version = 11000;

const char* remedy(CUresult result) {
  switch (result) {
    case CUDA_ERROR_NOT_INITIALIZED: return after_fork;
    case CUDA_ERROR_OUT_OF_MEMORY: return "try a smaller --memory";
    case CUDA_ERROR_LAUNCH_TIMEOUT:
      return "a GPU that drives a display ends long kernels; use another, or shorter runs";
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION: return "update the driver, or compile with --arch sm_75";
    case CUDA_ERROR_JIT_COMPILER_NOT_FOUND: return "install the driver's libnvidia-ptxjitcompiler";
    default: return nullptr;
  }
}

std::string describe(const Driver& api, CUresult result) {
  const char* text = nullptr;
  api.cuGetErrorString_(result, &text);
  std::string message = text != nullptr ? text : fmt::format("error {}", static_cast<int>(result));
  if (const char* advice = remedy(result)) message += fmt::format(" ({})", advice);
  return message;
}

Driver open_driver() {
  Driver api{.process = process_id()};
  void* library = nullptr;
  try {
    library = open_system_library("libcuda.so.1");
  } catch (const std::runtime_error&) {
    return {.problem = "no CUDA driver (libcuda.so.1) is installed"};
  }
  const auto find = [&]<class Function>(Function& function, const char* symbol) {
    function = reinterpret_cast<Function>(find_symbol(library, symbol));
    if (function == nullptr) api.problem = fmt::format("the CUDA driver is too old: it lacks {}", symbol);
  };
#define ODEC_QUOTE(symbol) #symbol
#define ODEC_FIND(function) find(api.function##_, ODEC_QUOTE(function));
  ODEC_CUDA_FUNCTIONS(ODEC_FIND)
  if (!api.problem.empty()) return api;
  int version = 0;
  CUresult result = api.cuInit_(0);
  if (result == CUDA_SUCCESS) result = api.cuDriverGetVersion_(&version);
  if (result == CUDA_SUCCESS) result = api.cuDeviceGetCount_(&api.devices);
  if (result != CUDA_SUCCESS)
    api.problem = "the CUDA driver says: " + describe(api, result);
  else if (version < oldest_version)
    api.problem =
        fmt::format("the driver is for CUDA {}, and odec needs {}", version / 1000, oldest_version / 1000);
  return api;
}

}  // namespace

const Driver& driver() {
  static Driver api = open_driver();
  return api;
}

void check(CUresult result, std::string_view call) {
  if (result == CUDA_SUCCESS) return;
  const std::string message =
      fmt::format("the CUDA driver failed in {}: {}", call, describe(driver(), result));
  if (result == CUDA_ERROR_OUT_OF_MEMORY) throw OutOfMemory(message);
  throw std::runtime_error(message);
}

}  // namespace odec::cuda
