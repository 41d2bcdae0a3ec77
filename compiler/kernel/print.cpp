#include <fmt/format.h>
#include <fmt/ranges.h>

#include <unordered_map>
#include <utility>

#include "compiler/kernel/ir.h"

namespace odec::kernel {
namespace {

constexpr std::string_view type_names[] = {"none", "bool", "i8", "i32", "i64", "f32", "f64"};
// clang-format off
constexpr std::string_view code_names[] = {
    "constant", "table", "argument", "math", "convert", "reinterpret", "bit_and", "bit_or", "bit_xor",
    "shift_left", "shift_right", "estimate_reciprocal", "estimate_log2", "estimate_exp2", "lookup",
    "group_index", "lane_count", "count_lanes", "lanes_before", "group_add", "team_reduce", "declare", "parameter", "read",
    "write", "load", "load_fresh", "store", "atomic", "if", "while", "for", "routine", "call"};
// clang-format on
static_assert(std::size(code_names) == static_cast<size_t>(Opcode::call) + 1);

class KernelPrinter {
 public:
  std::string text;

  void print(const Region& region, int depth) {
    for (const Instruction* instruction : region) {
      if (instruction->code == Opcode::while_) {
        line(depth, "loop");
        print(instruction->other, depth + 1);
      }
      line(depth, describe(*instruction));
      print(instruction->body, depth + 1);
      if (instruction->code == Opcode::if_ && !instruction->other.empty()) {
        line(depth, "else");
        print(instruction->other, depth + 1);
      }
    }
  }

 private:
  void line(int depth, std::string_view content) { text += fmt::format("{:{}}{}\n", "", 2 * depth, content); }

  std::string name(const Instruction& value) {
    switch (value.code) {
      case Opcode::constant:
        return is_real(value.type) ? fmt::to_string(value.real) : fmt::to_string(value.integer);
      case Opcode::table: return fmt::format("[{}]", fmt::join(value.entries, " "));
      case Opcode::argument: return fmt::format("argument@{}", value.integer);
      default: return fmt::format("%{}", numbers_.try_emplace(&value, numbers_.size()).first->second);
    }
  }

  std::string describe(const Instruction& instruction) {
    std::string words;
    if (instruction.type != Type::none || instruction.code == Opcode::routine)
      words = fmt::format("{}: {}{} = ", name(instruction), instruction.uniform ? "uniform " : "",
                          type_names[std::to_underlying(instruction.type)]);
    if (instruction.code == Opcode::atomic) words += "atomic ";
    if (instruction.code == Opcode::team_reduce) words += "team_reduce ";
    if (instruction.is_independent) words += "independent ";
    words += instruction.op == Op::constant ? code_names[std::to_underlying(instruction.code)]
                                            : info(instruction.op).name;
    if (instruction.code == Opcode::declare) words += fmt::format(" [{}]", instruction.integer);
    for (const Instruction* operand : instruction.operands) words += " " + name(*operand);
    return words;
  }

  std::unordered_map<const Instruction*, size_t> numbers_;
};

}  // namespace

std::string print(const Kernel& kernel) {
  KernelPrinter printer;
  printer.print(kernel.body, 1);
  return fmt::format("kernel {}\n{}", kernel.name, printer.text);
}

}  // namespace odec::kernel
