#include <fmt/format.h>

#include "odec/result.h"

namespace odec {
namespace {

// A rate in billions a second, and its share of the device's peak where that is known.
std::string rate(double amount, double milliseconds, std::string_view unit, double peak) {
  const double per_second = milliseconds > 0 ? amount / milliseconds * 1e3 : 0;
  return fmt::format("{:.1f} {}/s{}", per_second / 1e9, unit,
                     peak > 0 ? fmt::format(", {:.0f}% of the peak", 100 * per_second / peak) : "");
}

}  // namespace

std::string describe_profile(const Result& result) {
  const Timing& timing = result.timing;
  std::string text;
  const auto line = [&](std::string_view topic, std::string_view fact) {
    text += fmt::format("{:<11} {}\n", topic, fact);
  };
  line("compile", fmt::format("{:.3f} ms", timing.compile_ms));
  line("solve", fmt::format("{:.3f} ms, host to host", timing.solve_ms));
  line("kernels", fmt::format("{:.3f} ms, in {} chunk{}", timing.kernel_ms, result.chunks,
                              result.chunks == 1 ? "" : "s"));
  line("write", fmt::format("{:.3f} ms", timing.write_ms));
  if (!result.profile || result.profile->runs == 0) return text;

  const Profile& profile = *result.profile;
  const double attempts = profile.steps + profile.rejected;
  line("steps", fmt::format("{:.1f} taken and {:.1f} rejected for each run", profile.steps / profile.runs,
                            profile.rejected / profile.runs));
  if (attempts > 0)
    line("lanes", fmt::format("{:.0f}% active before refills", 100 * attempts / profile.lockstep_attempts));
  for (const auto& [method, registers, local_bytes, warps, most_warps] : profile.kernels)
    line(method,
         fmt::format("{} registers, {} bytes of spills and arrays, {} of {} warps on a multiprocessor",
                     registers, local_bytes, warps, most_warps));
  line("arithmetic", "about " + rate(attempts * profile.step_cost, timing.kernel_ms, "G operations",
                                     profile.peak_operations));
  line("memory", rate(profile.bytes, timing.kernel_ms, "GB", profile.peak_bytes));
  return text;
}

}  // namespace odec
