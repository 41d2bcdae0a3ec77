#include "runtime/solver/device_choice.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <numeric>

#include "runtime/device/device.h"
#include "runtime/job/work_estimate.h"
#include "runtime/options/check.h"
#include "runtime/options/message.h"

namespace odec {
namespace {

// With fewer, most of a GPU's multiprocessors would be idle.
constexpr std::int64_t fewest_runs = 1024;
// Of a processor with some 16 cores, in f64. It is not this machine's, so that --threads changes no bit.
constexpr double cpu_operations_per_second = 1e11;
// Of a GPU's peak: about what an ODE kernel reaches.
constexpr double gpu_efficiency = 0.3;

// Opening the context takes a third of a second. The driver then compiles the PTX, unless its cache has it.
// ptxas took 0.1, 0.3, 2.8 and 6.2 s for steps of 400, 1,500, 4,100 and 7,000 operations; steps much longer
// than that are loops.
double seconds_to_start_a_gpu(const abi::Manifest& model) {
  constexpr double opening = 0.33, shortest_compile = 0.1, longest_compile = 10,
                   operations_for_one_second = 2700;
  const double size = static_cast<double>(model.step_cost) / operations_for_one_second;
  return opening + std::min(shortest_compile + size * size, longest_compile);
}

// The choice decides a result's last bits, so it goes by the job and the kind of GPU, and never by a timing.
// Without `peak`, the GPU is taken to be infinitely fast.
bool is_worth_a_gpu(const Options& options, const Batch& batch, const abi::Manifest& model,
                    std::optional<Roofline> peak) {
  const bool is_f32 = (options.precision.empty() ? model.precision : options.precision) == "f32";
  const double operations = static_cast<double>(batch.runs) * estimated_operations(options, model);
  const double on_cpu = operations / ((is_f32 ? 2 : 1) * cpu_operations_per_second);
  const double on_gpu =
      peak ? operations / (gpu_efficiency * (is_f32 ? peak->f32_operations : peak->f64_operations)) : 0;
  return batch.runs >= fewest_runs && seconds_to_start_a_gpu(model) + on_gpu < on_cpu;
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
      (optional && (!may_use_gpu || !is_worth_a_gpu(options, batch, source.description(), {}))))
    return {};

  const GpuCensus census = count_gpus();
  if (census.count == 0 && optional) return {};
  if (census.count == 0) throw option_error("there is no GPU to use: {}; try --device cpu", census.why_none);
  if (number >= census.count)
    throw UserError(fmt::format("there is no gpu:{}; the last one is gpu:{}", number, census.count - 1));
  if (number < 0) number = options.team.rank_on_host % census.count;
  if (optional && !is_worth_a_gpu(options, batch, source.description(), gpu_peak(number))) return {};
  if (wanted != "all") return {number};
  std::vector<int> all(census.count);
  std::ranges::iota(all, 0);
  return all;
}

}  // namespace odec
