// Whole integrators for AArch64. The tests in kernel/ and numerics/ try each operation there.
#include <gmock/gmock.h>

#include <cmath>

#include "compiler/support/files.h"
#include "runtime/abi/manifest.h"
#include "runtime/platform/instruction_sets.h"
#include "tests/compile/commands.h"
#include "tests/support/arm_emulator.h"
#include "tests/support/scratch.h"

namespace odec {
namespace {

// x decays from 1, and is set back as it reaches 1/2. The clock in y needs the mathematical library.
constexpr std::string_view model =
    "param k = 1\nstate x = 1, y = 0\nx' = -k*x\ny' = cos(t)*exp(-y)/2\nwhen x < 0.5 { x = 1 }\n";

TEST(Arm, CompilesALibraryThatOnlyItsOwnKindOfProcessorRuns) {
  const test::Scratch scratch;
  scratch.write("m.ode", model);
  const bool is_arm = platform::is_arm;
  ASSERT_EQ(
      test::odec_in(scratch.path(), std::string("m.ode --target cpu --isa ") + (is_arm ? "sse2" : "neon"))
          .status,
      0);
  constexpr size_t machine_in_elf_header = 18;
  EXPECT_EQ(std::uint8_t(read_file(scratch.path() / "m.out/m.so", 1 << 24).at(machine_in_elf_header)),
            is_arm ? 62 : 183);
  EXPECT_THAT(
      test::run_in(scratch.path(), "'" ODEC_BUILD_DIR "/bin/oderun' m.out --duration 1 --device cpu").output,
      testing::HasSubstr("which this device lacks"));
}

template <class Real>
void check_emulated_solve(const std::string& method, double rtol) {
  SCOPED_TRACE(method);
  const test::Scratch scratch;
  scratch.write("m.ode", model);
  const std::string flags = "m.ode --target cpu --isa neon --vary k --method " + method +
                            (sizeof(Real) == 4 ? " --precision f32" : "");
  ASSERT_EQ(test::odec_in(scratch.path(), flags).status, 0);
  const abi::Manifest manifest =
      abi::parse_manifest(read_file(scratch.path() / "m.out/manifest.json", 1 << 20), "m.out");

  constexpr int runs = 11;
  constexpr double end = 2;
  test::ArmEmulator arm;
  const auto k = arm.allocate<double>(runs);
  for (int run = 0; run < runs; ++run) k[run] = 0.25 * (run + 1);
  const auto columns = arm.allocate<abi::RunInput>(1);
  columns[0] = {arm.address_of(k.data()), 1};
  const auto status = arm.allocate<abi::Status>(runs);
  const auto final = arm.allocate<Real>(2 * size_t{runs});
  const auto own_tolerances = arm.allocate<double>(2);
  std::ranges::fill(own_tolerances, rtol / 100);

  abi::SolveArguments& arguments = arm.allocate<abi::SolveArguments>(1)[0];
  arguments.launch.runs = arguments.stride = runs;
  arguments.columns = arm.address_of(columns.data());
  arguments.duration = end;
  arguments.rtol = rtol;
  arguments.state_atol = arm.address_of(own_tolerances.data());
  arguments.dt_max = arguments.summary_every = INFINITY;
  arguments.max_steps = 10'000;
  arguments.status = arm.address_of(status.data());
  arguments.steps = arm.address_of(arm.allocate<std::int32_t>(runs).data());
  arguments.reached = arm.address_of(arm.allocate<double>(runs).data());
  arguments.final = arm.address_of(final.data());
  arm.run(test::odec_in(scratch.path(), flags + " --dump assembly").output, abi::solve_kernel,
          arguments.launch, manifest.cpu->lanes, manifest.cpu->workspace_bytes);

  for (int run = 0; run < runs; ++run) {
    EXPECT_EQ(status[run], abi::Status::ok);
    EXPECT_NEAR(final[run], std::exp(-std::fmod(k[run] * end, std::log(2))), 100 * rtol);
    EXPECT_NEAR(final[runs + run], std::log(1 + std::sin(end) / 2), 100 * rtol);
  }
}

TEST(Arm, SolvesUnderEmulation) {
  if (!test::ArmEmulator::is_available()) GTEST_SKIP() << "ODEC_QEMU is not set";
  check_emulated_solve<float>("tsit5", 1e-5);
  check_emulated_solve<double>("taylor --expect-runs few", 1e-10);
  check_emulated_solve<double>("rodas5p", 1e-7);
}

}  // namespace
}  // namespace odec
