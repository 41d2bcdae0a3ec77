// Records a small kernel and runs it, on each instruction set of this machine and on the GPU.
#pragma once

#include <gtest/gtest.h>

#include "compiler/codegen/codegen.h"
#include "compiler/kernel/run_queue.h"
#include "runtime/device/device.h"

namespace odec::kernel {

class OnEachTarget : public testing::TestWithParam<std::string> {
 protected:
  using Rows = std::vector<std::vector<double>>;  // one for each run
  using Lane = std::function<std::vector<Real>(Builder&, const std::vector<Real>& inputs)>;

  void SetUp() override {
    if (GetParam() == "gpu") {
      if (const GpuCensus census = count_gpus(); census.count == 0)
        GTEST_SKIP() << "No GPU: " << census.why_none;
    } else if (width_of(GetParam()) > width_of(codegen::host_isa())) {
      GTEST_SKIP() << "This processor lacks " << GetParam();
    }
  }

  // What `lane` makes of each row of inputs, in the precision `type`.
  Rows run(Type type, const Rows& inputs, const Lane& lane) const {
    Builder builder("test", sizeof(Buffers));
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
    return execute(std::move(builder).finish(), type, inputs, results);
  }

 private:
  struct Buffers {
    abi::Launch launch;
    abi::Address inputs;
    abi::Address outputs;
  };

  static int width_of(const std::string& isa) { return isa == "avx512" ? 512 : isa == "avx2" ? 256 : 128; }

  Rows execute(const Kernel& kernel, Type type, const Rows& inputs, size_t results) const {
    const bool is_gpu = GetParam() == "gpu";
    const codegen::MachineCode code =
        is_gpu ? codegen::compile_for_gpu({&kernel, 1}, {})
               : codegen::compile_for_cpu({&kernel, 1}, {.isa = GetParam(), .element = type});
    const std::unique_ptr<Device> device = is_gpu ? open_gpu(0) : open_cpu(1);
    const auto loaded = device->kernel(
        device->load(code.bytes), kernel.name,
        {.lanes = code.lanes, .block_size = 64, .workspace_bytes = code.workspace_bytes, .persistent = true});
    const std::int64_t runs = std::ssize(inputs), in_bytes = inputs.front().size() * sizeof(double),
                       out_bytes = results * sizeof(double);
    const Block in = device->allocate(runs * in_bytes), out = device->allocate(runs * out_bytes);
    const std::unique_ptr<Stream> stream = device->make_stream({});
    for (std::int64_t run = 0; run < runs; ++run)
      stream->copy({in.get() + run * in_bytes, inputs[run].data(), in_bytes});
    stream->launch(loaded, Buffers{{.runs = runs}, address_of(in.get()), address_of(out.get())});
    Rows outputs(runs, std::vector<double>(results));
    for (std::int64_t run = 0; run < runs; ++run)
      stream->copy({outputs[run].data(), out.get() + run * out_bytes, out_bytes});
    EXPECT_TRUE(stream->wait(std::chrono::minutes(1)));
    return outputs;
  }
};

#define ODEC_ON_EACH_TARGET(Suite)                                                    \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values("avx512", "avx2", "sse2", "gpu"), \
                           [](const auto& test) { return test.param; })

}  // namespace odec::kernel
