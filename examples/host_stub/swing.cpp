// How fast does a pendulum get? Solves a batch of release angles, twice, with one compiled program.
#include <cstdio>

#include "pendulum.h"

namespace pendulum = odec::models::pendulum;

int main() {
  odec::Solver solver({.model = ODEC_PROGRAM_pendulum, .duration = 5.0});
  solver.options.sweep = {pendulum::initial::angle.linspace(0.5, 3, 1001)};

  for (const double damping : {0.0, 0.5}) {
    solver.options.set = {pendulum::parameter::damping.is(damping)};
    const odec::Result result = solver.solve();
    const std::span<const pendulum::Real> fastest = pendulum::summary::fastest.of(result);
    std::printf("damping %.1f: from %.3f to %.3f rad/s\n", damping, fastest.front(), fastest.back());
  }
}
