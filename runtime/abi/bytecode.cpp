#include "runtime/abi/bytecode.h"

namespace odec::abi {
namespace {

// After it comes each part, with its length before it.
constexpr std::string_view bytecode_signature = "odec bytecode 1\n";

template <class T>
void append_items(std::string& bytes, const T* items, std::size_t count) {
  bytes.append(reinterpret_cast<const char*>(items), count * sizeof(T));
}

template <class T>
void append_part(std::string& bytes, const std::vector<T>& part) {
  const std::uint64_t count = part.size();
  append_items(bytes, &count, 1);
  append_items(bytes, part.data(), count);
}

template <class T>
bool take_items(std::string_view& bytes, T* items, std::size_t count) {
  if (bytes.size() / sizeof(T) < count) return false;
  bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(items), count * sizeof(T)));
  return true;
}

template <class T>
bool take_part(std::string_view& bytes, std::vector<T>& part) {
  std::uint64_t count = 0;
  if (!take_items(bytes, &count, 1) || count > bytes.size()) return false;
  part.resize(count);
  return take_items(bytes, part.data(), count);
}

}  // namespace

std::string to_bytes(const Bytecode& code) {
  std::string bytes(bytecode_signature);
  append_items(bytes, &code.variable_bytes, 1);
  append_part(bytes, code.constants);
  append_part(bytes, code.kernels);
  append_part(bytes, code.imports);
  append_part(bytes, code.operations);
  return bytes;
}

std::optional<Bytecode> parse_bytecode(std::string_view bytes) {
  if (!bytes.starts_with(bytecode_signature)) return std::nullopt;
  bytes.remove_prefix(bytecode_signature.size());
  Bytecode code;
  const bool is_whole = take_items(bytes, &code.variable_bytes, 1) && take_part(bytes, code.constants) &&
                        take_part(bytes, code.kernels) && take_part(bytes, code.imports) &&
                        take_part(bytes, code.operations);
  return is_whole ? std::optional(std::move(code)) : std::nullopt;
}

}  // namespace odec::abi
