// What the equations tell about the accuracy that each variable needs.
#pragma once

#include "compiler/derive/problem.h"

namespace odec::derive {

// What is at stake once a variable has all but vanished.
enum class Vanishing {
  harmless,
  // Its rate is a multiple of it, over something that varies, and so may be large again just past 0.
  saturating,
  // Its rate is a multiple of it that is not plainly negative, so it may grow back like a population. Or it
  // stays positive, and the job looks at what is left of such variables: by a logarithm, a ratio or a tiny
  // threshold.
  significant,
};
std::vector<Vanishing> classify_vanishing(const Problem& problem);

// For each variable, the shortest period of the sines and cosines that are linear in it, or infinity. An
// error in such an angle does not matter less for the turns that it has made.
std::vector<double> find_periods(const Problem& problem);

}  // namespace odec::derive
