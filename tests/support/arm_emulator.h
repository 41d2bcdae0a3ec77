// Runs a kernel's AArch64 code under qemu-user, on one thread.
//
// The guest has no libraries. It passes each call of SLEEF to this process, which calls the function of that
// name for its own processor.
#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "runtime/abi/kernel.h"
#include "runtime/platform/file.h"

namespace odec::test {

class ArmEmulator {
 public:
  // Whether the environment variable ODEC_QEMU names qemu-aarch64, as it does under `./dev test`.
  static bool is_available();

  ArmEmulator();

  // Zeros, in the memory that this process and the guest share.
  template <class T>
  std::span<T> allocate(size_t count) {
    return {static_cast<T*>(allocate_bytes(count * sizeof(T))), count};
  }
  // As the guest sees it.
  abi::Address address_of(const void* shared) const;

  // `launch` starts the kernel's arguments, which must be in the shared memory. Only its `runs` need be
  // given.
  void run(const std::string& assembly, std::string_view kernel, abi::Launch& launch, int lanes,
           std::int64_t workspace_bytes);

 private:
  void* allocate_bytes(size_t bytes);

  OpenFile file_;
  std::shared_ptr<char> memory_;
  size_t used_ = 0;
};

}  // namespace odec::test
