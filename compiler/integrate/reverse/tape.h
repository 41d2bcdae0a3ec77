#pragma once

#include "compiler/integrate/observer.h"
#include "compiler/numerics/vec_stack.h"

namespace odec::integrate {

// What the backward sweep needs of a stretch of the solution: each step's dense output, and the state at each
// instant where the costates jump.
//
// The lanes of a group write side by side, so every access is a plain vector's. A lane with nothing to write
// leaves an empty entry. Where its entries lie changes nothing that a run computes.
class Tape final : public Observer {
 public:
  // Event number e is `first_event` + e.
  enum Kind { empty, at_start, step, step_after_restart, before_jump, after_jump, at_end, first_event };

  explicit Tape(Run& run);

  // Of the dense output of a method's steps, at most.
  static size_t degree_of(const Method& method);

  // These are used where all lanes are active.
  void rewind() { size_ = 0; }
  Bool has_room() const { return size_ + most_at_once_ + 2 <= capacity_; }
  Int size() const { return size_; }
  // Goes past what any lane has written. Between two calls, a lane takes one step, or ends, or is served.
  void advance();

  // All that it carries from one window to the next.
  Instruction* state() const { return samples_from_.storage(); }

  void note_end();
  // More happened at one instant than the tape takes.
  Bool has_overflowed() const { return has_overflowed_; }

  struct Times {
    Real start;  // f64, as are the others
    Real length;
    Real theta_end;
    Real samples_from;  // earlier samples belong to earlier entries
  };
  Int kind(Int entry) const { return kinds_[entry]; }
  Times times(Int entry) const;
  // Only a step has any but the first, which is the state.
  Vec coefficient(Int entry, size_t power) const { return coefficients_[entry * (degree_ + 1) + power]; }
  void restore_discrete(Int entry, const Run& to, bool is_step) const;

  Bool is_in_use() const override { return boolean(run_.builder, true); }
  void start() override;
  Real idle_until() const override { return run_.time(-INFINITY); }
  void observe(const AcceptedStep& accepted) override;
  void note_firing() override { append(empty); }
  void note_event(Int event) override;
  void note_jump(Side side) override { append(side == Side::before ? before_jump : after_jump); }
  void finish(Bool /*has_succeeded*/) override {}

 private:
  struct Group {
    Discrete which;
    VecStack values;
  };
  size_t choose_capacity() const;
  void write(Int entry, const Times& times, const Vec& y, bool is_step) const;
  void write_instant(Int entry) const;
  void append(Kind kind);

  Run& run_;
  size_t degree_;
  size_t most_at_once_;  // entries of one lane at one instant
  size_t capacity_;
  LocalArray<Int> kinds_;
  VecStack times_;
  VecStack coefficients_;
  std::vector<Group> groups_;
  Var<Int> size_;
  Var<Int> written_;               // by this lane, from `size_` on
  Var<Int> last_kind_;             // which is written late, since a firing is noted before its event is known
  LocalArray<Real> samples_from_;  // one element
  Var<Bool> has_overflowed_;
};

}  // namespace odec::integrate
