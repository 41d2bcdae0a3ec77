// Compares what the compiled kernels give for a model with what its text says.
#pragma once

#include "tests/oracle/compiled_model.h"

namespace odec::oracle {

struct Findings {
  long compared = 0;
  long sharp = 0;  // of those, how many had a bound of half the precision's digits or better
  std::vector<std::string> differences;  // one line for each quantity, at the first point where it differs

  void operator+=(const Findings& other);
};

class Audit {
 public:
  // The numbers in the points must be representable in the precision.
  Audit(Source source, std::vector<Point> points, const Precision& precision);

  // Of the rates, the named expressions and the Jacobian. Unless swept, the points may give no parameters.
  Findings of_kernels(const std::string& device, bool is_swept) const;
  Findings of(const CompiledValues& compiled) const;

 private:
  Findings compare(const Output& output, const std::function<double(size_t point)>& value_at) const;
  Point what_matters(const Point& point, Node root) const;

  Source source_;
  std::vector<Point> points_;
  Precision precision_;
  WrittenModel model_;
  std::map<Output, Node> nodes_;
  std::map<Output, std::vector<Enclosure>> truths_;  // at each point
};

}  // namespace odec::oracle
