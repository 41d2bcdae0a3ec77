// Runs a kernel that turns a row of doubles into another, once for each row.
#pragma once

#include "compiler/codegen/bytecode.h"
#include "compiler/kernel/run_queue.h"
#include "compiler/support/errors.h"
#include "runtime/device/device.h"
#include "runtime/platform/instruction_sets.h"
#include "tests/support/arm_emulator.h"

namespace odec::test {

using Rows = std::vector<std::vector<double>>;  // one for each run

// The kernel's arguments.
struct RowBuffers {
  abi::Launch launch;
  abi::Address inputs;
  abi::Address outputs;
};

inline Rows emulate_on_rows(const kernel::Kernel& kernel, kernel::Type type, const Rows& inputs,
                            size_t results) {
  const codegen::MachineCode code = codegen::compile_for_cpu(
      {&kernel, 1}, {.isa = "neon", .element = type, .format = codegen::OutputFormat::assembly});
  ArmEmulator arm;
  const size_t width = inputs.front().size();
  const auto in = arm.allocate<double>(inputs.size() * width),
             out = arm.allocate<double>(inputs.size() * results);
  for (size_t run = 0; run < inputs.size(); ++run) std::ranges::copy(inputs[run], in.data() + run * width);
  RowBuffers& buffers = arm.allocate<RowBuffers>(1)[0];
  buffers = {{.runs = std::ssize(inputs)}, arm.address_of(in.data()), arm.address_of(out.data())};
  arm.run(code.bytes, kernel.name, buffers.launch, code.lanes, code.workspace_bytes);
  Rows outputs;
  for (size_t run = 0; run < inputs.size(); ++run)
    outputs.emplace_back(out.data() + run * results, out.data() + (run + 1) * results);
  return outputs;
}

// `target` is "gpu", "bytecode" or an instruction set.
inline Rows run_on_rows(const kernel::Kernel& kernel, const std::string& target, kernel::Type type,
                        const Rows& inputs, size_t results) {
  if (target == "neon" && !platform::is_arm) return emulate_on_rows(kernel, type, inputs, results);
  const bool is_gpu = target == "gpu";
  const codegen::MachineCode code =
      is_gpu ? codegen::compile_for_gpu({&kernel, 1}, {})
      : target == "bytecode"
          ? codegen::compile_to_bytecode({&kernel, 1}, platform::host_instruction_set().name).value()
          : codegen::compile_for_cpu({&kernel, 1}, {.isa = target, .element = type});
  const std::unique_ptr<Device> device = is_gpu ? open_gpu(0) : open_cpu(1);
  const auto loaded = device->kernel(
      device->load(code.bytes), kernel.name,
      {.lanes = code.lanes, .block_size = 64, .workspace_bytes = code.workspace_bytes, .persistent = true});
  const std::int64_t runs = std::ssize(inputs), in_bytes = inputs.front().size() * sizeof(double),
                     out_bytes = results * sizeof(double);
  const Allocation in = device->allocate(runs * in_bytes), out = device->allocate(runs * out_bytes);
  const std::unique_ptr<Stream> stream = device->make_stream({});
  for (std::int64_t run = 0; run < runs; ++run)
    stream->copy({in.get() + run * in_bytes, inputs[run].data(), in_bytes});
  stream->launch(loaded, RowBuffers{{.runs = runs}, address_of(in.get()), address_of(out.get())});
  Rows outputs(runs, std::vector<double>(results));
  for (std::int64_t run = 0; run < runs; ++run)
    stream->copy({outputs[run].data(), out.get() + run * out_bytes, out_bytes});
  ensure(stream->wait(std::chrono::minutes(1)), "the kernel does not end");
  return outputs;
}

}  // namespace odec::test
