// The layout of the summaries: a row for each window, and one or more columns for each summary. The hidden
// ones have an array of their own.
#pragma once

#include "compiler/integrate/run.h"

namespace odec::integrate {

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
  // Values beyond the summary's columns go to those that follow.
  void write(Int window, size_t summary, const Vec& values) const;
  // What has been written.
  Real read(Int window, size_t summary, size_t column) const;
  // Writes NaN from this window on, for the summaries that `is_chosen`.
  void leave_empty(Int first_window, const std::function<Bool(size_t summary)>& is_chosen) const;

 private:
  struct Place {
    bool is_hidden;
    size_t first_column;
    size_t columns;
  };
  Pointer<Real> array_of(const Place& place) const;

  Run& run_;
  std::vector<Place> places_;
  std::array<size_t, 2> widths_{};  // of the shown and of the hidden
};

}  // namespace odec::integrate
