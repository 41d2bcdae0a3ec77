// The lanes of a group take their runs together, solve them onto a tape, and go back along it together. A
// full tape is written over, and the window that it held is solved again from a checkpoint when its turn
// comes.
#include "compiler/integrate/reverse/reverse_kernel.h"

#include <algorithm>
#include <cstddef>

#include "compiler/integrate/integrator.h"
#include "compiler/integrate/reverse/backward_sweep.h"
#include "compiler/integrate/reverse/checkpoints.h"
#include "compiler/kernel/run_queue.h"

namespace odec::integrate {
namespace {

class ReverseKernel {
 public:
  ReverseKernel(Builder& builder, const derive::Problem& problem, const KernelConfig& config)
      : builder_(builder),
        config_(config),
        queue_(builder),
        index_(int32(builder, 0)),
        has_run_(boolean(builder, false)),
        window_(int32(builder, 0), Sharing::uniform),
        wanted_(int32(builder, 0), Sharing::uniform),
        is_first_time_(boolean(builder, false), Sharing::uniform),
        first_saved_(std::ssize(builder.declared())),
        is_running_(boolean(builder, false)),
        integrator_(builder, problem, config),
        after_saved_(std::ssize(builder.declared())),
        tape_(integrator_.run()),
        checkpoints_(builder, storage_to_save()),
        sweep_(integrator_.run(), tape_) {
    integrator_.set_tape(tape_);
    // An attempt that was later given up must not write over the results again.
    integrator_.run().is_recording = &is_first_time_;
  }

  void record() {
    Var<Bool> goes_on(boolean(builder_, true), Sharing::uniform);
    while_(
        builder_, [&] { return goes_on.get(); },
        [&] {
          // The tape holds `window_`.
          const Bool has_ended = is_first_time_ && !any_lane(is_running_);
          if_(has_ended, [&] {
            if_(has_run_, [&] { sweep_.start(retire(), integrator_.steady_search()); });
            is_first_time_ = false;
            wanted_ = window_;
          });
          if_(is_first_time_ || window_ < wanted_, [&] { go_on_to_next_window(); }, [&] { go_back(); });
          goes_on = any_lane(has_run_) && !queue_.is_cancelled();
          record_window();
        });
  }

 private:
  std::vector<Instruction*> storage_to_save() const {
    const std::vector<Instruction*> declared = builder_.declared();
    std::vector storage(declared.begin() + first_saved_, declared.begin() + after_saved_);
    storage.push_back(tape_.state());
    return storage;
  }

  Pointer<Int> statuses() const {
    return Arguments<SolveArguments>(builder_).pointer<Int>(&SolveArguments::status, Type::i8);
  }

  // Returns the run's status.
  Int retire() {
    if (config_.leg.role != Leg::Role::warmup_in_reverse) integrator_.retire();
    const Int status = to_int(Type::i32, statuses()[index_.get()]);
    return select(integrator_.has_succeeded(),
                  select(tape_.has_overflowed(),
                         static_cast<int>(unless_forward_mode_can(config_, Status::too_many_events)), status),
                  integrator_.phase());
  }

  void go_on_to_next_window() {
    window_ = window_ + 1;
    checkpoints_.save(window_);
  }

  void go_back() {
    for_(int32(builder_, 0), tape_.size(), [&](Int k) { sweep_.read(tape_.size() - 1 - k); });
    if_(
        any_lane(sweep_.is_active()),
        [&] {
          wanted_ = window_ - 1;
          window_ = checkpoints_.restore(wanted_);
        },
        [&] {
          finish_runs();
          take_runs();
        });
  }

  void finish_runs() {
    Var<Int> status(int32(builder_, 0));
    if_(has_run_, [&] {
      status = sweep_.finish();
      statuses().store(index_, status);
    });
    queue_.tally(offsetof(abi::Queue, failed),
                 status > static_cast<int>(Status::stopped) && status < static_cast<int>(abi::first_mark));
    for (const Status mark : config_.marks)
      queue_.tally(abi::offset_of_count(mark), status == static_cast<int>(mark));
  }

  Bool is_own(Int run) const {
    if (config_.takes) return statuses()[run] == static_cast<int>(*config_.takes);
    return config_.leg.role == Leg::Role::warmup_in_reverse
               ? statuses()[run] <= static_cast<int>(Status::stopped)
               : boolean(builder_, true);
  }

  void take_runs() {
    has_run_ = false;
    while_(
        builder_, [&] { return queue_.has_more() && any_lane(!has_run_); },
        [&] {
          const RunQueue::Claim claim = queue_.claim(!has_run_);
          if_(claim.granted, [&] {
            index_ = claim.run;
            has_run_ = is_own(claim.run);
          });
        });
    if_(has_run_, [&] { sweep_.load(index_); });
    checkpoints_.clear();
    window_ = 0;
    is_first_time_ = true;
  }

  // The first window starts by loading the runs.
  void record_window() {
    Var<Bool> loads(has_run_ && window_ == 0);
    is_running_ = is_running_ && window_ != 0;
    tape_.rewind();
    while_(
        builder_, [&] { return tape_.has_room() && any_lane(is_running_ || loads); },
        [&] {
          if_(is_running_, [&] { integrator_.service(); });
          tape_.advance();
          if_(is_running_ && integrator_.is(Phase::stepping), [&] { integrator_.step(); });
          tape_.advance();
          if_(is_running_, [&] {
            integrator_.check_stability();
            if_(integrator_.is_over(), [&] {
              tape_.note_end();
              is_running_ = false;
            });
          });
          tape_.advance();
          integrator_.vacate_if(loads);
          integrator_.load(loads, index_);
          is_running_ = is_running_ || loads;
          loads = false;
        });
  }

  Builder& builder_;
  const KernelConfig& config_;
  RunQueue queue_;
  Var<Int> index_;
  Var<Bool> has_run_;
  Var<Int> window_;
  Var<Int> wanted_;  // the window that is to be swept next
  Var<Bool> is_first_time_;
  std::ptrdiff_t first_saved_;  // what is declared from here on goes into checkpoints
  Var<Bool> is_running_;
  Integrator integrator_;
  std::ptrdiff_t after_saved_;
  Tape tape_;
  Checkpoints checkpoints_;
  BackwardSweep sweep_;
};

}  // namespace

Kernel record_reverse_kernel(const derive::Problem& problem, const KernelConfig& config) {
  Builder builder(std::string(abi::solve_kernel), sizeof(SolveArguments), config.layout);
  ReverseKernel(builder, problem, config).record();
  return std::move(builder).finish();
}

}  // namespace odec::integrate
