// The layout of the summaries: a row for each window, and one or more columns for each summary.
#pragma once

#include "compiler/integrate/run.h"

namespace odec::integrate {

std::vector<std::string> column_names(const derive::Summary& summary);

// Whether `--sample-every` applies to it.
bool can_be_sampled(const derive::Summary& summary);
Bool is_sampling(const Run& run);

class Windows {
 public:
  explicit Windows(Run& run);

  Int in_launch() const { return run_.count(&SolveArguments::windows); }
  // When the window ends, counted from the origin; infinity for the run's last, which takes in all that is
  // left.
  Real end_of(Int window) const;
  void write(Int window, size_t summary, const Vec& values) const;
  // Writes NaN from this window on, for the summaries that `is_chosen`.
  void leave_empty(Int first_window, const std::function<Bool(size_t summary)>& is_chosen) const;

 private:
  Run& run_;
  std::vector<size_t> first_columns_{0};  // and the width
};

}  // namespace odec::integrate
