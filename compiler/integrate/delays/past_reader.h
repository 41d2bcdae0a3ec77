#pragma once

#include "compiler/integrate/delays/history.h"

namespace odec::integrate {

// Lets every formula of a kernel read past values. It is constructed before any that does.
class PastReader {
 public:
  explicit PastReader(Run& run);
  PastReader(const PastReader&) = delete;
  PastReader& operator=(const PastReader&) = delete;

  History& history() { return history_; }
  // The times of the tracked lags, at present.
  LocalArray<Real> tracked_times() const;

  // The latest time that formulas have read since it was last forgotten.
  Real latest_read() const { return latest_read_; }
  void forget_reads();

 private:
  class Reads;

  Run& run_;
  History history_;
  ExprMap<const derive::Tap*> taps_;
  Var<Real> latest_read_;
  std::optional<Formula> varying_times_;
};

}  // namespace odec::integrate
