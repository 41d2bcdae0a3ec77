// Threaded code (Bell, 1973): each step has a function for its operation and its type, which ends by calling
// that of the next. The last of a block returns to the loop in `run`.
#include "runtime/device/interpreter.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <limits>
#include <stdexcept>

#include "runtime/platform/library.h"

namespace odec {

struct Interpreter::Step {
  using Handler = const Step* (*)(const Step*, std::byte* places);
  Handler handler;
  std::int32_t result, a, b, c;
};

namespace {

using abi::Bytecode;
using Code = Bytecode::Code;
using Step = Interpreter::Step;

// LLVM takes about as long over an operation as interpreting it 10,000 times does.
constexpr std::int64_t repeats_before_giving_up = 4000;

template <class T>
T read_at(const std::byte* place) {
  T value;
  std::memcpy(static_cast<void*>(&value), place, sizeof value);
  return value;
}

template <class T>
void write_at(std::byte* place, T value) {
  std::memcpy(place, static_cast<const void*>(&value), sizeof value);
}

template <class T>
std::byte* element_of(const Step* step, const std::byte* places) {
  const std::ptrdiff_t index = read_at<std::int32_t>(places + step->b);
  return read_at<std::byte*>(places + step->a) + step->c + index * std::ptrdiff_t{sizeof(T)};
}

template <class T>
const Step* go_on_with(T result, const Step* step, std::byte* places) {
  write_at(places + step->result, result);
  return step[1].handler(step + 1, places);
}

// The handler that applies a function without state to as many operands as it takes.
template <class T, class Function>
Step::Handler applying(Function /*function*/) {
  return [](const Step* step, std::byte* places) {
    const auto operand = [&](std::int32_t place) { return read_at<T>(places + place); };
    if constexpr (std::invocable<Function, T>)
      return go_on_with(Function()(operand(step->a)), step, places);
    else if constexpr (std::invocable<Function, T, T>)
      return go_on_with(Function()(operand(step->a), operand(step->b)), step, places);
    else
      return go_on_with(Function()(operand(step->a), operand(step->b), operand(step->c)), step, places);
  };
}

// A number that is out of range is undefined in C++, and for a kernel only unspecified.
template <class To, class From>
To converted(From value) {
  if constexpr (std::integral<To> && std::floating_point<From>)
    if (!(std::abs(value) < -static_cast<From>(std::numeric_limits<To>::min())))
      return std::numeric_limits<To>::min();
  return static_cast<To>(value);
}

template <std::integral T>
Step::Handler arithmetic_handler(Code code) {
  using Bits = std::make_unsigned_t<T>;
  constexpr int last_bit = 8 * sizeof(T) - 1;
  switch (code) {
    case Code::add: return applying<Bits>([](Bits a, Bits b) -> Bits { return a + b; });
    case Code::subtract: return applying<Bits>([](Bits a, Bits b) -> Bits { return a - b; });
    case Code::multiply: return applying<Bits>([](Bits a, Bits b) -> Bits { return a * b; });
    case Code::divide: return applying<T>([](T a, T b) -> T { return a / b; });
    case Code::remainder: return applying<T>([](T a, T b) -> T { return a % b; });
    case Code::min: return applying<T>([](T a, T b) { return std::min(a, b); });
    case Code::max: return applying<T>([](T a, T b) { return std::max(a, b); });
    case Code::bit_and: return applying<T>(std::bit_and<T>());
    case Code::bit_or: return applying<T>(std::bit_or<T>());
    case Code::bit_xor: return applying<T>(std::bit_xor<T>());
    case Code::shift_left: return applying<Bits>([](Bits a, Bits b) -> Bits { return a << (b & last_bit); });
    case Code::shift_right: return applying<Bits>([](Bits a, Bits b) -> Bits { return a >> (b & last_bit); });
    case Code::zero_extend: return applying<Bits>([](Bits a) -> std::uint64_t { return a; });
    case Code::element:
      return [](const Step* step, std::byte* places) {
        const std::uint64_t offset = static_cast<std::uint64_t>(read_at<T>(places + step->b)) * step->c;
        return go_on_with(read_at<std::uint64_t>(places + step->a) + offset, step, places);
      };
    case Code::atomic_add:
      return [](const Step* step, std::byte* places) {
        T& target = *read_at<T*>(places + step->a);
        return go_on_with(std::atomic_ref(target).fetch_add(read_at<T>(places + step->b)), step, places);
      };
    default: return nullptr;
  }
}

template <std::floating_point T>
Step::Handler arithmetic_handler(Code code) {
  switch (code) {
    case Code::add: return applying<T>(std::plus<T>());
    case Code::subtract: return applying<T>(std::minus<T>());
    case Code::multiply: return applying<T>(std::multiplies<T>());
    case Code::divide: return applying<T>(std::divides<T>());
    case Code::min: return applying<T>([](T a, T b) { return std::isnan(a) ? b : std::min(a, b); });
    case Code::max: return applying<T>([](T a, T b) { return std::isnan(a) ? b : std::max(a, b); });
    case Code::negate: return applying<T>(std::negate<T>());
    case Code::abs: return applying<T>([](T a) { return std::abs(a); });
    case Code::sqrt: return applying<T>([](T a) { return std::sqrt(a); });
    case Code::floor: return applying<T>([](T a) { return std::floor(a); });
    case Code::ceil: return applying<T>([](T a) { return std::ceil(a); });
    case Code::fma: return applying<T>([](T a, T b, T c) { return std::fma(a, b, c); });
    case Code::unary_import:
      return [](const Step* step, std::byte* places) {
        return go_on_with(read_at<T (*)(T)>(places + step->c)(read_at<T>(places + step->a)), step, places);
      };
    case Code::binary_import:
      return [](const Step* step, std::byte* places) {
        const auto function = read_at<T (*)(T, T)>(places + step->c);
        return go_on_with(function(read_at<T>(places + step->a), read_at<T>(places + step->b)), step, places);
      };
    default: return nullptr;
  }
}

template <class T>
Step::Handler handler_of(Code code) {
  switch (code) {
    case Code::copy: return applying<T>([](T a) { return a; });
    case Code::less: return applying<T>(std::less<T>());
    case Code::less_equal: return applying<T>(std::less_equal<T>());
    case Code::equal: return applying<T>(std::equal_to<T>());
    case Code::not_equal: return applying<T>(std::not_equal_to<T>());
    case Code::to_i32: return applying<T>([](T a) { return converted<std::int32_t>(a); });
    case Code::to_i64: return applying<T>([](T a) { return converted<std::int64_t>(a); });
    case Code::to_f32: return applying<T>([](T a) { return converted<float>(a); });
    case Code::to_f64: return applying<T>([](T a) { return converted<double>(a); });
    case Code::select:
      return [](const Step* step, std::byte* places) {
        return go_on_with(read_at<T>(places + (read_at<bool>(places + step->a) ? step->b : step->c)), step,
                          places);
      };
    case Code::load:
      return [](const Step* step, std::byte* places) {
        return go_on_with(read_at<T>(element_of<T>(step, places)), step, places);
      };
    case Code::store:
      return [](const Step* step, std::byte* places) {
        write_at(element_of<T>(step, places), read_at<T>(places + step->result));
        return step[1].handler(step + 1, places);
      };
    default: return arithmetic_handler<T>(code);
  }
}

Step::Handler handler_of(const Bytecode::Operation& operation) {
  if (operation.code >= Code::branch) return [](const Step* step, std::byte*) { return step; };
  switch (operation.type) {
    case Bytecode::Type::i8: return handler_of<std::int8_t>(operation.code);
    case Bytecode::Type::i32: return handler_of<std::int32_t>(operation.code);
    case Bytecode::Type::i64: return handler_of<std::int64_t>(operation.code);
    case Bytecode::Type::f32: return handler_of<float>(operation.code);
    case Bytecode::Type::f64: return handler_of<double>(operation.code);
  }
  return nullptr;
}

}  // namespace

// The imports' addresses become constants.
Interpreter::Interpreter(Bytecode code, void* library) : code_(std::move(code)) {
  const auto first_import = std::ssize(code_.constants);
  for (const Bytecode::Symbol& import : code_.imports) {
    void* const function = find_symbol(library, import.name.data());
    if (function == nullptr) throw std::runtime_error(std::string("undefined symbol: ") + import.name.data());
    code_.constants.push_back(reinterpret_cast<std::uintptr_t>(function));
  }
  steps_.reserve(code_.operations.size());
  for (const Bytecode::Operation& operation : code_.operations) {
    Step& step =
        steps_.emplace_back(handler_of(operation), operation.result, operation.a, operation.b, operation.c);
    if (step.handler == nullptr) throw std::runtime_error("an unknown operation");
    if (operation.code == Code::unary_import || operation.code == Code::binary_import)
      step.c = static_cast<std::int32_t>(8 * (first_import + step.c));
  }
}

Interpreter::~Interpreter() = default;

Bytecode::Symbol* Interpreter::find_kernel(std::string_view name) {
  const auto found =
      std::ranges::find(code_.kernels, name, [](const auto& kernel) { return kernel.name.data(); });
  return found == code_.kernels.end() ? nullptr : &*found;
}

bool Interpreter::run(const Bytecode::Symbol& kernel, const void* arguments, std::int32_t group,
                      bool may_give_up) const {
  std::vector<std::uint64_t> memory(code_.variable_bytes / 8 + code_.constants.size());
  std::ranges::copy(code_.constants, memory.begin() + code_.variable_bytes / 8);
  std::byte* const places = reinterpret_cast<std::byte*>(memory.data()) + code_.variable_bytes;
  write_at(places + Bytecode::origin, places);
  write_at(places + Bytecode::arguments, arguments);
  write_at(places + Bytecode::group, group);

  std::int64_t budget = may_give_up ? repeats_before_giving_up * std::ssize(steps_) : INT64_MAX;
  for (std::int32_t next = kernel.operation; budget > 0;) {
    const Step* const last = steps_[next].handler(&steps_[next], places);
    const auto number = static_cast<std::int32_t>(last - steps_.data());
    budget -= last->result;
    switch (code_.operations[number].code) {
      case Code::branch: next = read_at<bool>(places + last->a) ? last->b : last->c; break;
      case Code::call:
        write_at(places + last->a, number + 1);
        next = last->b;
        break;
      case Code::go_back: next = read_at<std::int32_t>(places + last->a); break;
      default: return true;
    }
  }
  return false;
}

}  // namespace odec
