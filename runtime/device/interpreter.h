#pragma once

#include <memory>

#include "runtime/abi/bytecode.h"

namespace odec {

// Runs bytecode. Several threads may use one at once.
class Interpreter {
 public:
  // `library` has the imports.
  Interpreter(abi::Bytecode code, void* library);
  ~Interpreter();

  // Null if there is none of that name.
  abi::Bytecode::Symbol* find_kernel(std::string_view name);
  // Returns whether the kernel has finished. If it may give up, it does so once it has taken a good part of
  // the time that compiling it would.
  bool run(const abi::Bytecode::Symbol& kernel, const void* arguments, std::int32_t group,
           bool may_give_up) const;

  struct Step;

 private:
  abi::Bytecode code_;
  std::vector<Step> steps_;  // one for each operation
};

}  // namespace odec
