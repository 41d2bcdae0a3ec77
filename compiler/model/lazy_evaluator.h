// Runs tasks when they are first needed, which lets definitions come in any order. A chain of tasks that need
// each other may be of any length: when the call stack grows deep, it is unwound, and the waiting tasks start
// again one by one from the innermost.
#pragma once

#include <exception>
#include <functional>
#include <string>
#include <vector>

#include "compiler/support/source.h"

namespace odec::model {

struct Task {
  enum class Status { waiting, begun, done };

  std::string name;
  Span span;
  std::function<void()> work;  // may be cut short by any `require`, and run again
  Status status = Status::waiting;
  std::exception_ptr error;
};

// Throws the SourceError for definitions of which each needs the next, and the last the first.
[[noreturn]] void fail_on_cycle(const Span& span, const std::vector<std::string>& members);

class LazyEvaluator {
 public:
  // Returns once the task is done, or throws its error.
  void require(Task& task);
  // How many tasks have begun and are not done. An error that has left one of them must not be caught.
  size_t pending() const { return begun_.size(); }

  // Marks one level of recursion for as long as it lives. Throws SourceError past a limit.
  class Level {
   public:
    Level(LazyEvaluator& evaluator, const Span& span);
    ~Level() { --evaluator_.depth_; }
    Level(const Level&) = delete;
    Level& operator=(const Level&) = delete;

   private:
    LazyEvaluator& evaluator_;
  };

 private:
  void run_innermost();
  void run_all();

  std::vector<Task*> begun_;
  int depth_ = 0;
  int depth_at_outermost_ = 0;
};

}  // namespace odec::model
