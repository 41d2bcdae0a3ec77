#pragma once

#include <cstddef>
#include <vector>

namespace odec::integrate {

// The part of a run that a kernel solves. A warm-up to a steady state is a problem of its own, and so has a
// kernel of its own, which leaves the state in SolveArguments::handover.
struct Leg {
  enum class Role { whole, warmup, after_warmup, warmup_in_reverse };
  enum class Until { end, rest, periodic };

  Role role = Role::whole;
  Until until = Until::end;
  std::vector<size_t> handed;  // the variables that are handed over, in an order that both sides share
  double share_of_rtol = 1;    // that its steps are held to
  // Where reverse mode writes the gradient: among the summaries or the final values, from this column on.
  bool gradient_is_of_summary = false;
  size_t gradient_column = 0;
  bool replaces_reverse_mode = false;  // for the runs that it leaves to forward mode

  bool is_warmup() const { return role == Role::warmup || role == Role::warmup_in_reverse; }
};

}  // namespace odec::integrate
