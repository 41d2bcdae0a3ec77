#pragma once

#include "odec/options.h"

namespace odec {

// Keeps a line up to date on standard error once a solve has taken a while, and erases it at the end.
class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void show(const Progress& progress);

 private:
  bool shown_ = false;
};

}  // namespace odec
