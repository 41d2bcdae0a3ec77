// A model's formulas as a solver's kernel has them: derived, simplified, lowered, and run on a device.
#pragma once

#include "tests/oracle/enclosure.h"

namespace odec::oracle {

struct Build {
  std::string device;  // "cpu" or "gpu"
  Precision precision = f64;
  bool is_swept = false;  // the parameters come at run time, and are not folded in
};

// One number of a kernel's output.
struct Output {
  enum class Kind { rate, named, slope };
  Kind kind;
  std::string name;  // of a state, or of a named expression
  std::string by;    // the state that a slope is taken by

  auto operator<=>(const Output&) const = default;
};

struct CompiledValues {
  // The rates come twice: as an explicit stepper gets them, and as an implicit one does with the Jacobian.
  std::vector<Output> outputs;
  std::vector<std::vector<double>> rows;  // one for each point
};

// The points give time and all states, and if the build is swept, any parameters.
CompiledValues run_compiled(const Source& source, const Build& build, const std::vector<Point>& points);

}  // namespace odec::oracle
