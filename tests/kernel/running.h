// Records a small kernel and runs it, on each instruction set of this machine, on an emulated ARM
// processor, in the interpreter and on the GPU.
#pragma once

#include <gtest/gtest.h>

#include "runtime/platform/instruction_sets.h"
#include "tests/support/row_kernel.h"

namespace odec::kernel {

class OnEachTarget : public testing::TestWithParam<std::string> {
 protected:
  using Rows = test::Rows;
  using Lane = std::function<std::vector<Real>(Builder&, const std::vector<Real>& inputs)>;

  void SetUp() override {
    if (GetParam() == "gpu") {
      if (const GpuCensus census = count_gpus(); census.count == 0)
        GTEST_SKIP() << "No GPU: " << census.why_none;
    } else if (GetParam() != "bytecode" &&
               !platform::find_instruction_set(GetParam())->is_on_this_machine() &&
               !(GetParam() == "neon" && test::ArmEmulator::is_available())) {
      GTEST_SKIP() << "This processor lacks " << GetParam();
    }
  }

  // What `lane` makes of each row of inputs, in the precision `type`.
  Rows run(Type type, const Rows& inputs, const Lane& lane, const Layout& layout = {}) const {
    Builder builder("test", sizeof(Buffers), layout);
    const Arguments<Buffers> arguments(builder);
    const size_t width = inputs.front().size();
    size_t results = 0;
    for_each_run(builder, [&](Int index) {
      std::vector<Real> values(width);
      for (size_t i = 0; i < width; ++i)
        values[i] = to_real(type, arguments.pointer<Real>(&Buffers::inputs, Type::f64)[index * width + i]);
      values = lane(builder, values);
      results = values.size();
      for (size_t i = 0; i < results; ++i)
        arguments.pointer<Real>(&Buffers::outputs, Type::f64).store(index * results + i, values[i]);
    });
    return test::run_on_rows(std::move(builder).finish(), GetParam(), type, inputs, results);
  }

 private:
  using Buffers = test::RowBuffers;
};

#define ODEC_ON_EACH_TARGET(Suite)                                                                        \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values("avx512", "avx2", "sse2", "neon", "bytecode", "gpu"), \
                           [](const auto& test) { return test.param; })

}  // namespace odec::kernel
