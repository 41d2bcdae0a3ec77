#include "tests/support/arm_emulator.h"

#include <fmt/format.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "compiler/support/errors.h"
#include "compiler/support/text.h"
#include "runtime/platform/library.h"
#include "runtime/platform/process.h"
#include "tests/support/scratch.h"

namespace odec::test {
namespace {

// Above 32 bits, so that a truncated address shows.
constexpr abi::Address guest_base = 0x2000'0000'0000;
constexpr size_t memory_bytes = 64 << 20;

// Standard input is the shared memory, and standard output a socket to this process.
constexpr std::string_view guest_runtime = R"(
  .text
  .globl _start
_start:
  ldr x0, ={base}
  ldr x1, ={bytes}
  mov x2, #3       // readable and writable
  mov x3, #0x11    // shared and fixed
  mov x4, #0
  mov x5, #0
  mov x8, #222     // mmap
  svc #0
  ldr x0, ={arguments}
  mov w1, #0
  bl {kernel}
  mov x0, #0
  mov x8, #93      // exit
  svc #0

call_host:         // the function's number is in x0
  stp q0, q1, [sp, #-48]!
  str x0, [sp, #32]
  mov x0, #1
  mov x1, sp
  mov x2, #48
  mov x8, #64      // write
  svc #0
  mov x0, #1
  mov x8, #63      // read
  svc #0
  ldr q0, [sp], #48
  ret
  .ltorg
)";

using Vector = double __attribute__((vector_size(16)));

struct Call {
  Vector x;
  Vector y;
  std::uint64_t function;
};

std::vector<std::string> sleef_functions_in(std::string_view assembly) {
  std::vector<std::string> names;
  for (size_t at = 0; (at = assembly.find("Sleef_", at)) != std::string_view::npos; ++at) {
    const std::string name(assembly.substr(at, assembly.find_first_of("]\n", at) - at));
    if (!std::ranges::contains(names, name)) names.push_back(name);
  }
  return names;
}

void build(std::vector<std::string> command, std::string_view input) {
  const ProcessOutcome outcome = run_process(std::move(command), input, {});
  ensure(outcome.exit_status == 0, outcome.errors);
}

void serve_calls(int socket, const std::vector<std::string>& names) {
  void* const sleef = open_system_library(ODEC_SLEEF, LibrarySymbols::own);
  for (Call call{}; recv(socket, &call, sizeof call, 0) == sizeof call;) {
    const std::string name = replaced(replaced(names.at(call.function), "finz", "cinz"), "advsimd", "sse2");
    const auto function = reinterpret_cast<Vector (*)(Vector, Vector)>(find_symbol(sleef, name));
    ensure(function != nullptr, "SLEEF has no " + name);
    const Vector result = function(call.x, call.y);
    send(socket, &result, sizeof result, MSG_NOSIGNAL);
  }
}

void emulate(std::string program, int memory, const std::vector<std::string>& functions) {
  int sockets[2];
  ensure(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) == 0, "no pair of sockets");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, memory, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, sockets[1], STDOUT_FILENO);
  // The oldest kind of processor, so that no later instruction slips in.
  std::string qemu = std::getenv("ODEC_QEMU"), flag = "-cpu", processor = "cortex-a53";
  char* const command[] = {qemu.data(), flag.data(), processor.data(), program.data(), nullptr};
  pid_t guest = 0;
  ensure(posix_spawnp(&guest, qemu.c_str(), &actions, nullptr, command, environ) == 0, "qemu does not start");
  posix_spawn_file_actions_destroy(&actions);
  close(sockets[1]);
  serve_calls(sockets[0], functions);
  close(sockets[0]);
  int status = 0;
  ensure(waitpid(guest, &status, 0) == guest && status == 0, "the emulated kernel has crashed");
}

}  // namespace

bool ArmEmulator::is_available() { return std::getenv("ODEC_QEMU") != nullptr; }

ArmEmulator::ArmEmulator() : file_(OpenFile::in_memory()) {
  ensure(ftruncate(file_.descriptor(), memory_bytes) == 0, "no shared memory");
  void* const pages = mmap(nullptr, memory_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file_.descriptor(), 0);
  ensure(pages != MAP_FAILED, "no shared memory");
  memory_.reset(static_cast<char*>(pages), [](char* first) { munmap(first, memory_bytes); });
}

void* ArmEmulator::allocate_bytes(size_t bytes) {
  constexpr size_t alignment = 256;
  char* const first = memory_.get() + used_;
  used_ += (bytes + alignment - 1) / alignment * alignment;
  ensure(used_ <= memory_bytes, "the shared memory is full");
  return first;
}

abi::Address ArmEmulator::address_of(const void* shared) const {
  return guest_base + (static_cast<const char*>(shared) - memory_.get());
}

void ArmEmulator::run(const std::string& assembly, std::string_view kernel, abi::Launch& launch, int lanes,
                      std::int64_t workspace_bytes) {
  launch.queue = address_of(allocate<abi::Queue>(1).data());
  launch.grab = lanes;
  launch.workspace = address_of(allocate_bytes(workspace_bytes));

  std::string text =
      assembly + fmt::format(guest_runtime, fmt::arg("base", guest_base), fmt::arg("bytes", memory_bytes),
                             fmt::arg("arguments", address_of(&launch)), fmt::arg("kernel", kernel));
  const std::vector<std::string> functions = sleef_functions_in(assembly);
  for (size_t i = 0; i < functions.size(); ++i)
    text += fmt::format(".globl {0}\n{0}:\n  mov x0, #{1}\n  b call_host\n", functions[i], i);
  const Scratch scratch;
  const std::string object = scratch.path() / "guest.o", program = scratch.path() / "guest";
  build({ODEC_LLVM_MC, "--triple=aarch64-linux-gnu", "--filetype=obj", "-o", object}, text);
  build({ODEC_LLD, "--threads=1", object, "-o", program}, "");
  emulate(program, file_.descriptor(), functions);
}

}  // namespace odec::test
