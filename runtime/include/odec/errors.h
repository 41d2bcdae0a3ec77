#pragma once

#include <stdexcept>

namespace odec {

// A wrong model, flag or input file. The message is complete as it stands, and the exit status is 2.
class UserError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The compiler's diagnostics, as it printed them.
class CompileError : public UserError {
 public:
  using UserError::UserError;
};

}  // namespace odec
