// CPU code for a brief job, which is interpreted in less time than LLVM would take to compile it. It is the
// LLVM IR of one lane, instruction for instruction, so a run has the same bits as with machine code.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace odec::abi {

// Each value has a place of its own, which is an offset in bytes. The constants lie from 0 up, and the rest
// below.
struct Bytecode {
  // The caller fills these places: the address of place 0, and a kernel's two arguments.
  static constexpr std::int32_t origin = -8, arguments = -16, group = -24;

  // A condition is an i8 of 0 or 1, and a pointer an i64.
  enum class Type : std::uint8_t { i8, i32, i64, f32, f64 };

  // clang-format off
  enum class Code : std::uint8_t {
    // result = code(a, b, c)
    copy, select, add, subtract, multiply, divide, min, max, less, less_equal, equal, not_equal,
    remainder, bit_and, bit_or, bit_xor, shift_left, shift_right,
    negate, abs, sqrt, floor, ceil, fma,
    to_i32, to_i64, to_f32, to_f64, zero_extend,
    unary_import, binary_import,  // the number c says which
    element,     // the address a plus b times the number c
    load,        // element b, an i32, of the array at the address a plus the number c
    store,       // the same, with `result` for what is stored
    atomic_add,  // b to what is at the address a; the result is what was there before
    // These end a block. Their `result` is the number of its operations.
    branch,      // on a, to the operation of number b or else c
    call,        // the operation of number b, with the way back in a
    go_back,     // by a
    finish,
  };
  // clang-format on

  struct Operation {
    Code code;
    Type type;  // of the operands; where they differ, of the last value
    std::uint16_t unused = 0;
    std::int32_t result = 0, a = 0, b = 0, c = 0;
  };

  struct Symbol {
    std::array<char, 60> name{};
    std::int32_t operation = 0;  // the first of a kernel
  };

  std::int64_t variable_bytes = 0;
  std::vector<std::uint64_t> constants;
  std::vector<Operation> operations;
  std::vector<Symbol> kernels;
  std::vector<Symbol> imports;  // from SLEEF
};

std::string to_bytes(const Bytecode& code);
// Nothing if they are something else, or cut short.
std::optional<Bytecode> parse_bytecode(std::string_view bytes);

}  // namespace odec::abi
