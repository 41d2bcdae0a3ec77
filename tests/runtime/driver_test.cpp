// What real drivers and GPUs do and the one at hand may not. The tests stand between the runtime and the
// driver.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>
#include <set>

#include "runtime/device/cuda_driver.h"
#include "runtime/execution/chunk_sizer.h"
#include "tests/support/scratch.h"
#include "tests/support/solving.h"

namespace odec {
namespace {

using cuda::Driver;
using testing::Each;
using testing::HasSubstr;

// While it lives, calls of one of the driver's functions go to `hook`, which gets the real one first.
template <auto member, class Function = std::remove_reference_t<decltype(Driver().*member)>>
class Intercept;

template <auto member, class... Arguments>
class Intercept<member, CUresult (*)(Arguments...)> {
 public:
  using Real = CUresult (*)(Arguments...);

  explicit Intercept(std::function<CUresult(Real, Arguments...)> hook) {
    hook_ = std::move(hook);
    real_ = std::exchange(slot(), [](Arguments... arguments) {
      const std::lock_guard lock(mutex_);
      return hook_(real_, arguments...);
    });
  }
  Intercept(const Intercept&) = delete;
  Intercept& operator=(const Intercept&) = delete;
  ~Intercept() { slot() = real_; }

 private:
  static Real& slot() { return const_cast<Driver&>(cuda::driver()).*member; }

  static inline std::function<CUresult(Real, Arguments...)> hook_;
  static inline Real real_;
  static inline std::mutex mutex_;
};

template <auto member>
Intercept<member> count_calls(int& calls) {
  return Intercept<member>([&calls](auto real, auto... arguments) { return ++calls, real(arguments...); });
}

auto pose_as(std::map<CUdevice_attribute, int> attributes) {
  return Intercept<&Driver::cuDeviceGetAttribute_>(
      [attributes = std::move(attributes)](auto real, int* value, auto which, auto device) {
        const CUresult result = real(value, which, device);
        if (attributes.contains(which)) *value = attributes.at(which);
        return result;
      });
}

struct SolveLaunch {
  std::int64_t runs;
  unsigned blocks;
};

// `answer` sees each launch of a solve kernel, and lets it go on with CUDA_SUCCESS.
class SolveLaunches {
 public:
  explicit SolveLaunches(std::function<CUresult(const SolveLaunch&)> answer)
      : lookup_([this](auto real, CUfunction* function, auto module, const char* name) {
          const CUresult result = real(function, module, name);
          if (name == abi::solve_kernel) kernels_.insert(*function);
          return result;
        }),
        launch_([this, answer = std::move(answer)](auto real, CUfunction function, unsigned blocks,
                                                   auto... rest) {
          void** const parameters = std::get<sizeof...(rest) - 2>(std::tuple(rest...));
          const SolveLaunch launch{static_cast<abi::Launch*>(parameters[0])->runs, blocks};
          const CUresult result = kernels_.contains(function) ? answer(launch) : CUDA_SUCCESS;
          return result == CUDA_SUCCESS ? real(function, blocks, rest...) : result;
        }) {}

 private:
  std::set<CUfunction> kernels_;
  Intercept<&Driver::cuModuleGetFunction_> lookup_;
  Intercept<&Driver::cuLaunchKernel_> launch_;
};

constexpr std::string_view decay = "param k = 1\nstate x = 1\nx' = -k*x\nsummary low = min(x)";
const std::string sweep = "--method tsit5 --duration 1 --sweep k=linspace(0,1,300) ";

class RealGpu : public testing::Test {
 protected:
  void SetUp() override { test::skip_without("gpu"); }

  static Result solve(const std::string& flags) { return test::solve(decay, flags, "gpu"); }
  static std::vector<SolveLaunch> launches_of(const std::string& flags) {
    std::vector<SolveLaunch> launches;
    const SolveLaunches watch(
        [&](const SolveLaunch& launch) { return launches.push_back(launch), CUDA_SUCCESS; });
    solve(flags);
    return launches;
  }
};

TEST_F(RealGpu, MayRefuseToPinMemoryWithAnyError) {
  int refusals = 0;
  const Intercept<&Driver::cuMemHostAlloc_> pinning(
      [&](auto real, void** memory, std::size_t bytes, unsigned flags) {
        return bytes < 1 << 20 ? real(memory, bytes, flags) : (++refusals, CUDA_ERROR_INVALID_VALUE);
      });
  EXPECT_NEAR(solve(sweep + "--save-every 0.001").series_value("x", 1000, 299), std::exp(-1), 1e-6);
  EXPECT_GT(refusals, 0);
}

TEST_F(RealGpu, MayLackTheMemoryForALaunch) {
  for (const char* flags : {"--save-every 0.5", "--reduce mean,median --keep-best 3"}) {
    const std::string job = sweep + flags;
    const std::string_view table = job.contains("--reduce") ? "reduced" : "series";
    const Result undisturbed = solve(job);
    int launches = 0;
    // The second refusal comes when the tallies already hold some runs.
    const SolveLaunches squeeze([&](const SolveLaunch& launch) {
      return launch.runs > 200 || ++launches == 4 ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS;
    });
    const Result squeezed = solve(job);
    EXPECT_GT(squeezed.chunks, 1);
    EXPECT_EQ(test::csv(squeezed, table), test::csv(undisturbed, table));
    EXPECT_EQ(test::csv(squeezed, "final"), test::csv(undisturbed, "final"));
  }
  const SolveLaunches full([](const SolveLaunch&) { return CUDA_ERROR_OUT_OF_MEMORY; });
  EXPECT_THROW(solve(sweep), OutOfMemory);
}

TEST_F(RealGpu, SetsLocalMemoryAsideForAllItsThreads) {
  const auto small = pose_as({{CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 2},
                              {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 2048}});
  const Intercept<&Driver::cuMemGetInfo_> memory(
      [](auto, std::size_t* free, std::size_t* total) { return *free = *total = 64 << 20, CUDA_SUCCESS; });
  // 40 MB of results, and 48 MiB of local memory.
  const Options options = test::options_for(decay, sweep + "--save-every 6e-5", "gpu");
  EXPECT_THAT(Solver(options).plan(), HasSubstr("chunks     1 of"));
  const Intercept<&Driver::cuFuncGetAttribute_> spills([](auto real, int* value, auto which, auto function) {
    return which == CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES ? (*value = 12 << 10, CUDA_SUCCESS)
                                                       : real(value, which, function);
  });
  EXPECT_THAT(Solver(options).plan(), testing::ContainsRegex("chunks +([5-9]|1[0-9]) of"));
}

TEST_F(RealGpu, GetsASmallFirstChunkWhereALongOneWouldBeLostOrEnded) {
  const test::Scratch scratch;
  // Adaptive steps are guessed to be many, and these runs are at rest.
  const std::string job = "--method bs3 --duration 1000 --dt 1000 --set k=0 --runs 5000 ";
  const auto launches_with = [&](int watchdog, const std::string& flags) {
    const auto gpu = pose_as(
        {{CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 1}, {CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT, watchdog}});
    return launches_of(job + flags);
  };
  EXPECT_EQ(launches_with(0, "").at(0).runs, 5000);
  EXPECT_EQ(launches_with(0, "-o " + scratch.path().string()).at(0).runs, 2048);
  EXPECT_EQ(launches_with(1, "").at(0).runs, 1024);
}

TEST_F(RealGpu, ChunksFollowTheirMeasuredTime) {
  using namespace std::chrono_literals;
  const auto display =
      pose_as({{CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 1}, {CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT, 1}});
  const Options options{.duration = 1e6};
  const Program program{{.step_cost = 1000, .gpu = abi::GpuCode{.lanes = 32}}};
  const SettableNames names(program.manifest);
  ChunkSizer sizer({options, names, program, names}, *open_gpu(0), false);
  // A run takes a microsecond, and later ten.
  for (const auto& [each, settled] : {std::pair{1us, 250'000}, {10us, 25'000}}) {
    for (int chunk = 0; chunk < 5; ++chunk) {
      const std::int64_t before = sizer.runs();
      sizer.note(before, true, before * each);
      EXPECT_LE(sizer.runs(), 4 * before);
    }
    EXPECT_NEAR(sizer.runs(), settled, 2);
  }
}

TEST_F(RealGpu, IsChosenByTheWorkTheCompileAndItsRateOfDoubles) {
  const auto device_for = [](std::string_view model, int doubles_slower_by, const std::string& flags) {
    const auto card =
        pose_as({{CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 28},
                 {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 1'800'000},
                 {CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO, doubles_slower_by}});
    const std::string plan = Solver(test::options_for(model, "--method tsit5 " + flags, "auto")).plan();
    return plan.contains("gpu:") ? "gpu" : "cpu";
  };
  EXPECT_STREQ(device_for(decay, 2, "--runs 2e4 --duration 1"), "cpu");
  EXPECT_STREQ(device_for(decay, 2, "--runs 2e4 --duration 1000"), "gpu");
  EXPECT_STREQ(device_for(decay, 64, "--runs 2e4 --duration 1000"), "cpu");
  EXPECT_STREQ(device_for(decay, 64, "--runs 2e4 --duration 1000 --precision f32"), "gpu");
  // Some 1e11 operations for either, but the driver takes seconds to compile the second.
  EXPECT_STREQ(device_for(decay, 2, "--runs 1e6 --duration 1000 --fixed --dt 1"), "gpu");
  EXPECT_STREQ(device_for("state x[i in 1..40] = i\nx' = sin(x) - sum(x)", 2,
                          "--runs 1e4 --duration 1000 --fixed --dt 1"),
               "cpu");
}

TEST_F(RealGpu, IsNeverMadeToWaitByAFree) {
  bool is_running = false;
  int frees = 0, frees_while_running = 0;
  const auto note_free = [&](auto real, auto memory) {
    return ++frees, frees_while_running += is_running, real(memory);
  };
  const Intercept<&Driver::cuMemFree_> device(note_free);
  const Intercept<&Driver::cuMemFreeHost_> host(note_free);
  const SolveLaunches launches([&](const SolveLaunch&) { return is_running = true, CUDA_SUCCESS; });
  const Intercept<&Driver::cuStreamQuery_> query([&](auto real, CUstream stream) {
    const CUresult result = real(stream);
    return is_running = is_running && result != CUDA_SUCCESS, result;
  });
  Solver solver(test::options_for(decay, sweep, "gpu"));
  for (const double interval : {1.0, 0.2, 0.05, 0.01, 0.003}) {
    solver.options.save_every = interval;
    solver.solve();
  }
  EXPECT_GT(frees, 0);
  EXPECT_EQ(frees_while_running, 0);
}

TEST_F(RealGpu, KeepsModulesAndPinnedMemoryForTheNextSolver) {
  const std::string job = sweep + "--save-every 0.01";
  solve(job);
  int slow_calls = 0;
  const auto loads = count_calls<&Driver::cuModuleLoadDataEx_>(slow_calls);
  const auto pins = count_calls<&Driver::cuMemHostAlloc_>(slow_calls);
  for (int round = 0; round < 5; ++round) solve(job);
  EXPECT_EQ(slow_calls, 0);
  solve(job + " --summary only_here=max(x)");
  EXPECT_GT(slow_calls, 0);
}

TEST_F(RealGpu, HoldsOnlySoManyBlocksOnAMultiprocessor) {
  const auto geforce = pose_as({{CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 1},
                                {CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, 16}});
  for (const int warps : {15, 17, 31})
    EXPECT_THAT(launches_of(fmt::format("--method euler --dt 1 --duration 1 --runs {}", 32 * warps)),
                Each(testing::Field(&SolveLaunch::blocks, warps <= 16 ? warps : (warps + 1) / 2)));
}

}  // namespace
}  // namespace odec
