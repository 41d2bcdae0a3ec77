#pragma once

namespace odec {

// Names an interval of this thread's time for NVIDIA's profilers. Without one it costs nanoseconds.
class TraceRange {
 public:
  explicit TraceRange(const char* name);
  TraceRange(const TraceRange&) = delete;
  TraceRange& operator=(const TraceRange&) = delete;
  ~TraceRange();
};

}  // namespace odec
