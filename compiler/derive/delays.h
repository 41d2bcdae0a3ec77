// What a problem reads of its own past. Its formulas have Op::past nodes, whose subjects are the taps'
// symbols.
#pragma once

#include <vector>

#include "compiler/symbolic/expr.h"

namespace odec::derive {

// One of the times at which the formulas look.
struct Lag {
  symbolic::Expr time;
  symbolic::Expr length;  // of the delay, if that is constant in a run; else null

  // The rest is for a tracked lag that varies. While `time` is between two discontinuities of the past, the
  // discrete symbols `from` and `until` are their times. It counts as past one from `slack` before it.
  symbolic::Expr from;
  symbolic::Expr until;
  symbolic::Expr slack;
};

// One signal at one lag.
struct Tap {
  symbolic::Expr symbol;
  symbolic::Expr signal;  // a variable, or an input as a cubic in time
  size_t lag = 0;
};

struct Delays {
  std::vector<Tap> taps;
  // The tracked ones come first, and of those the ones that vary. Steps end where a tracked lag passes a
  // discontinuity.
  std::vector<Lag> lags;
  size_t tracked = 0;
  size_t varying = 0;
  // How far ahead of the present each lag looks, of those for which only the run can tell.
  std::vector<symbolic::Expr> leads;
  // Whether a discontinuity comes back undiminished, as through a delayed derivative.
  bool is_neutral = false;
  // Only where tangents must cross delayed jumps: for each tracked lag whether it passes a jump now, and then
  // for each direction and lag how far that jump's own time moved.
  std::vector<symbolic::Expr> arrivals;

  bool empty() const { return taps.empty(); }
  std::vector<symbolic::Expr> piece_symbols() const;  // `from` and `until` of each varying lag in turn
  std::vector<symbolic::Expr*> expressions();
};

}  // namespace odec::derive
