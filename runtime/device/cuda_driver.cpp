#include "runtime/device/cuda_driver.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include "runtime/device/device.h"

namespace odec::cuda {
namespace {

std::string describe(const Driver& api, CUresult result) {
  const char* text = nullptr;
  api.cuGetErrorString_(result, &text);
  return text != nullptr ? text : fmt::format("error {}", static_cast<int>(result));
}

Driver open_driver() {
  Driver api;
  void* library = dlopen("libcuda.so.1", RTLD_NOW);
  if (library == nullptr) return {.problem = "no CUDA driver (libcuda.so.1) is installed"};
  const auto find = [&]<class Function>(Function& function, const char* symbol) {
    function = reinterpret_cast<Function>(dlsym(library, symbol));
    if (function == nullptr) api.problem = fmt::format("the CUDA driver is too old: it lacks {}", symbol);
  };
#define ODEC_QUOTE(symbol) #symbol
#define ODEC_FIND(function) find(api.function##_, ODEC_QUOTE(function));
  ODEC_CUDA_FUNCTIONS(ODEC_FIND)
  if (!api.problem.empty()) return api;
  if (const CUresult result = api.cuInit_(0); result != CUDA_SUCCESS)
    api.problem = "the CUDA driver says: " + describe(api, result);
  return api;
}

}  // namespace

const Driver& driver() {
  static const Driver api = open_driver();
  return api;
}

void check(CUresult result, const char* call) {
  if (result == CUDA_SUCCESS) return;
  const std::string message =
      fmt::format("the CUDA driver failed in {}: {}", call, describe(driver(), result));
  if (result == CUDA_ERROR_OUT_OF_MEMORY) throw OutOfMemory(message);
  throw std::runtime_error(message);
}

}  // namespace odec::cuda
