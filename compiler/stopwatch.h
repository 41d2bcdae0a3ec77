#pragma once

#include <chrono>
#include <string>
#include <vector>

namespace odec {

// Times the stages of a compilation, one after another.
class Stopwatch {
 public:
  struct Lap {
    std::string stage;
    double milliseconds;
  };

  void finish(std::string stage) {
    const WallClock::time_point now = WallClock::now();
    laps_.push_back({std::move(stage), std::chrono::duration<double, std::milli>(now - last_).count()});
    last_ = now;
  }
  const std::vector<Lap>& laps() const { return laps_; }

 private:
  using WallClock = std::chrono::steady_clock;
  WallClock::time_point last_ = WallClock::now();
  std::vector<Lap> laps_;
};

}  // namespace odec
