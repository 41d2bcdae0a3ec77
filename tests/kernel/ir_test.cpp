#include <gmock/gmock.h>

#include "compiler/kernel/control.h"
#include "compiler/support/files.h"
#include "compiler/support/text.h"
#include "tests/support/golden.h"

namespace odec::kernel {
namespace {

struct Launch {
  std::uint64_t memory;
};

using Memory = Pointer<Real>;
using Recording = std::function<void(Builder&, Memory, Real varying)>;

Kernel record(const Recording& recording) {
  Builder builder("example", sizeof(Launch));
  const Memory memory = Arguments<Launch>(builder).pointer<Real>(&Launch::memory, Type::f64);
  recording(builder, memory, memory[lanes_before(boolean(builder, true))]);
  return std::move(builder).finish();
}

const std::map<std::string, Recording> examples{
    {"folding",
     [](Builder& builder, Memory memory, Real x) {
       const Real six = real_like(x, 2) * 3;
       if_(
           six > 5, [&] { memory.store(int32(builder, 4) / 2, (x * 1 + 0) * six + x * six); },
           [&] { memory.store(int32(builder, 0), x); });
     }},
    {"pruning",
     [](Builder& builder, Memory memory, Real x) {
       Var<Real> kept(x), dropped(sqrt(x));
       while_(
           builder, [&] { return kept < 8; },
           [&] {
             kept = 2 * kept;
             dropped = dropped + kept;
           });
       if_(dropped > 1, [&] { dropped = 0; });
       memory.store(int32(builder, 0), kept);
     }},
    {"routines",
     [](Builder& builder, Memory memory, Real x) {
       const Routine fill(builder, {Type::f64}, [&](Routine::Arrays arrays) {
         const ConstantTable<Real> table(builder, Type::f64, std::array{0.5, 1.5});
         for_(builder, 2, [&](Int i) { arrays[0].set(i, table[i]); });
       });
       const LocalArray<Real> cells(builder, Type::f64, 2);
       if_(x > 0, [&] { fill({cells}); }, [&] { cells.set(1, x); });
       memory.store(int32(builder, 0), cells[1]);
     }},
};

TEST(Ir, IsFoldedPrunedAndPrinted) {
  test::check_golden("kernel/printed.txt", "example", [](const test::GoldenCase& golden) {
    return print(record(examples.at(std::string(trimmed(read_file(golden.input, 100))))));
  });
}

TEST(Ir, StagingSlipsAreCaught) {
  const std::map<std::string, Recording> slips{
      {"outside its region",
       [](Builder& builder, Memory memory, Real x) {
         Real inner;
         if_(x > 0, [&] { inner = x + 1; });
         memory.store(int32(builder, 0), inner);
       }},
      {"a value from outside",
       [](Builder& builder, Memory, Real x) {
         const Routine routine(builder, {Type::f64}, [&](Routine::Arrays arrays) { arrays[0].set(0, x); });
       }},
      {"an argument of the kernel",
       [](Builder& builder, Memory memory, Real) {
         const Routine routine(builder, {Type::f64},
                               [&](Routine::Arrays arrays) { arrays[0].set(0, memory[0]); });
       }},
      {"where lanes diverge", [](Builder&, Memory, Real x) { if_(x > 0, [&] { count_lanes(x > 1); }); }},
      {"to a uniform variable",
       [](Builder&, Memory, Real x) { const Var<Real> shared(x, Sharing::uniform); }},
      {"an index differs",
       [](Builder& builder, Memory, Real x) {
         LocalArray<Real>(builder, Type::f64, 4, true)[to_int(Type::i32, x)];
       }},
      {"the bounds of a loop",
       [](Builder& builder, Memory, Real x) { for_(int32(builder, 0), to_int(Type::i32, x), [](Int) {}); }},
      {"differ in type", [](Builder&, Memory, Real x) { x + to_real(Type::f32, x); }},
  };
  for (const auto& [message, slip] : slips)
    EXPECT_THAT([&] { record(slip); }, testing::ThrowsMessage<std::exception>(testing::HasSubstr(message)));
}

static_assert(!std::is_constructible_v<bool, Bool>, "a staged condition must not steer the recording");

}  // namespace
}  // namespace odec::kernel
