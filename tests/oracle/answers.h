// What a job should report, worked out from a reference trajectory by the definitions in the docs.
#pragma once

#include <cmath>

#include "tests/oracle/trajectory.h"

namespace odec::oracle {

// The flags that say what is wanted. Zero or empty stands for one that is not given.
struct Question {
  double start = 0;
  double warmup = 0;
  std::string duration;
  std::vector<std::string> saved;
  double save_every = 0;
  std::vector<double> save_at;
  std::map<std::string, std::string> summaries;  // the specs, by name
  double summary_every = 0;
  double sample_every = 0;
  std::vector<std::pair<double, double>> data;  // times and values, for distance()
};

struct Place {
  enum Table { final, series, summaries };
  Table table;
  long row;  // of the series, or the window
  std::string name;

  auto operator<=>(const Place&) const = default;
};

struct Answers {
  bool was_stopped = false;
  std::map<Place, double> values;

  // NaN for what a run does not reach.
  double at(const Place& place) const { return values.contains(place) ? values.at(place) : NAN; }
};

// With a disturbance, extremes that it could make or undo are not counted as peaks. There is no answer for
// lyapunov(), which over a short time depends on a direction that the docs leave open.
Answers answer(const std::string& model, const Question& question, Trajectory::Request request);

}  // namespace odec::oracle
