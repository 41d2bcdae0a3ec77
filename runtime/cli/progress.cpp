#include "runtime/cli/progress.h"

#include <cstdio>

#include "odec/result.h"

namespace odec {

constexpr const char* erase_line = "\r\033[K";

ProgressBar::~ProgressBar() {
  if (shown_) std::fputs(erase_line, stderr);
}

void ProgressBar::show(const Progress& progress) {
  if (progress.seconds < 0.5) return;
  std::fputs((erase_line + describe_progress(progress)).c_str(), stderr);
  shown_ = true;
}

}  // namespace odec
