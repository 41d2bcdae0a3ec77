#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace odec {

inline constexpr std::size_t hash_length = 32;

// 128 bits in hexadecimal. It detects accidents, not tampering.
std::string hash(std::string_view bytes);

}  // namespace odec
