#include "runtime/solver/device_choice.h"

#include <fmt/format.h>

#include <charconv>
#include <numeric>

#include "runtime/device/device.h"
#include "runtime/options/check.h"
#include "runtime/options/message.h"

namespace odec {
namespace {

// A GPU takes a third of a second to open, and needs many runs to outpace a processor. An adaptive run is
// taken to be long, since a needless GPU costs only that moment. The choice decides a result's last bits, so
// it goes by the job alone, and not by the machine.
bool is_worth_a_gpu(const Options& options, const Batch& batch, const abi::Manifest& model) {
  constexpr double fewest_runs = 1024, operations_while_opening = 3e10;
  const std::optional<double> duration = constant(options.duration);
  const double steps =
      options.dt && duration && (options.fixed || model.has_noise) ? *duration / *options.dt : 1e4;
  const auto runs = static_cast<double>(batch.runs);
  return runs >= fewest_runs &&
         runs * steps * static_cast<double>(model.step_cost) >= operations_while_opening;
}

}  // namespace

std::vector<int> choose_gpus(const Options& options, const Batch& batch, const ProgramSource& source) {
  const bool is_settled = options.device == "auto" && (options.target == "gpu" || options.target == "cpu");
  const std::string_view wanted = is_settled ? options.target : options.device;
  int number = -1;
  if (wanted.starts_with("gpu:") &&
      std::from_chars(wanted.begin() + 4, wanted.end(), number).ptr != wanted.end())
    number = -1;
  if (number < 0 && wanted != "auto" && wanted != "cpu" && wanted != "gpu" && wanted != "all")
    throw option_error("--device takes auto, cpu, gpu, gpu:N or all, not `{}`", wanted);
  if (batch.gpu) {
    if (wanted != "auto" && wanted != "gpu" && number != *batch.gpu)
      throw UserError(
          fmt::format("the table is on gpu:{}, so the solve cannot run on `{}`", *batch.gpu, wanted));
    return {*batch.gpu};
  }
  const bool may_use_cpu = !source.is_folder() || source.description().cpu,
             may_use_gpu = !source.is_folder() || source.description().gpu;
  const bool optional = wanted == "auto" && may_use_cpu;
  if (wanted == "cpu" ||
      (optional && (!may_use_gpu || !is_worth_a_gpu(options, batch, source.description()))))
    return {};

  const GpuCensus census = count_gpus();
  if (census.count == 0 && optional) return {};
  if (census.count == 0) throw option_error("there is no GPU to use: {}; try --device cpu", census.why_none);
  if (number >= census.count)
    throw UserError(fmt::format("there is no gpu:{}; the last one is gpu:{}", number, census.count - 1));
  if (wanted != "all") return {number >= 0 ? number : options.team.rank_on_host % census.count};
  std::vector<int> all(census.count);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

}  // namespace odec
