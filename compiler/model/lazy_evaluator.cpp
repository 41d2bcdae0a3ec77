#include "compiler/model/lazy_evaluator.h"

#include <algorithm>

#include "compiler/support/diagnostics.h"

namespace odec::model {
namespace {

constexpr int unwinding_depth = 100;
constexpr int max_depth = 1000;

struct Unwind : std::exception {};

}  // namespace

void fail_on_cycle(const Span& span, const std::vector<std::string>& members) {
  fail(span, quoted_list(members) +
                 (members.size() == 1 ? " depends on itself" : " depend on each other in a cycle"));
}

LazyEvaluator::Level::Level(LazyEvaluator& evaluator, const Span& span) : evaluator_(evaluator) {
  if (evaluator.depth_ == max_depth)
    fail(span, "function calls nest this deeper than the limit of " + std::to_string(max_depth) + " levels");
  ++evaluator.depth_;
}

void LazyEvaluator::require(Task& task) {
  if (task.error) std::rethrow_exception(task.error);
  if (task.status == Task::Status::done) return;
  if (task.status == Task::Status::begun) {
    std::vector<std::string> members;
    for (auto member = std::ranges::find(begun_, &task); member != begun_.end(); ++member)
      members.push_back((*member)->name);
    fail_on_cycle(task.span, members);
  }
  task.status = Task::Status::begun;
  begun_.push_back(&task);
  if (begun_.size() == 1) return run_all();
  if (depth_ - depth_at_outermost_ > unwinding_depth) throw Unwind();
  run_innermost();
}

void LazyEvaluator::run_innermost() {
  Task& task = *begun_.back();
  task.work();
  task.status = Task::Status::done;
  begun_.pop_back();
}

void LazyEvaluator::run_all() {
  depth_at_outermost_ = depth_;
  while (!begun_.empty()) {
    try {
      run_innermost();
    } catch (const Unwind&) {
      continue;
    } catch (...) {
      for (Task* task : begun_) task->error = std::current_exception();
      begun_.clear();
      throw;
    }
  }
}

}  // namespace odec::model
