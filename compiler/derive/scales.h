// What the equations tell about the accuracy that each variable needs.
#pragma once

#include "compiler/derive/problem.h"

namespace odec::derive {

// What is at stake once a variable has all but vanished. Both of the last two have a rate that is a multiple
// of the variable.
enum class Vanishing {
  harmless,
  saturated,   // the rate divides by something that varies, so it may be large again just past 0
  population,  // the factor varies and is not plainly negative, so the variable may grow back
};
std::vector<Vanishing> classify_vanishing(const Problem& problem);

// For each variable, the shortest period of the sines and cosines that are linear in it, or infinity. An
// error in such an angle does not matter less for the turns that it has made.
std::vector<double> find_periods(const Problem& problem);

}  // namespace odec::derive
