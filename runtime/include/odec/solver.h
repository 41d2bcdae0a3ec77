#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "odec/errors.h"
#include "odec/options.h"
#include "odec/result.h"

namespace odec {

struct ModelInfo {
  struct Value {
    std::string name;
    std::optional<double> default_value;  // absent where it follows from other values
    std::string array;                    // that it is an element of, if any
  };
  std::string name;
  std::vector<Value> parameters;
  std::vector<Value> states;
  std::vector<std::string> summaries;
};

// Each is the name of a flag and its text, as `set_option` takes them.
using TunedSettings = std::vector<std::pair<std::string, std::string>>;

// Solves batches of one model. It keeps the compiled program, the threads or streams and the memory from call
// to call, and compiles again only for a job that the program cannot do. Use one solver for each thread.
//
// A wrong model, option or input file is reported as UserError.
class Solver {
 public:
  explicit Solver(Options options);
  Solver(Solver&&) noexcept;
  Solver& operator=(Solver&&) noexcept;
  ~Solver();

  // All but the model and how it is read, the compiler and the cache may change between calls.
  Options options;

  // The result stays valid after later calls and after the solver is gone. In a team, only rank 0 gets one.
  Result solve();

  // Makes the program ready now, which solve() otherwise does when it is called. It needs no duration.
  void compile();

  // Compiles, and describes what solve() would do: shapes, sizes, chunks and method.
  std::string plan();

  // Races methods and launch shapes on a part of the batch, at the accuracy that the options give, and
  // returns the flags that won. What the options name is not raced. `report` gets a line for each candidate.
  std::string tune(const std::function<void(std::string_view)>& report = {});
  // The same as data.
  TunedSettings tuned_settings(const std::function<void(std::string_view)>& report = {});

  ModelInfo model();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace odec
