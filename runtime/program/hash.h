#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

namespace odec {

inline constexpr std::size_t hash_length = 32;

// 128 bits in hexadecimal. It detects accidents, not tampering.
std::string hash(std::string_view bytes);
inline std::string hash(std::span<const std::byte> bytes) {
  return hash(std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
}

}  // namespace odec
