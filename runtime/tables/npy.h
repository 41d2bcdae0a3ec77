// NumPy's .npy format.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "odec/result.h"

namespace odec {

struct NpyView {
  std::string dtype;  // such as "<f8"
  std::vector<std::int64_t> shape;
  std::string_view data;  // exactly the elements
  bool is_in_c_order = true;
};

// Throws UserError unless `content` is a whole array of numbers or text. `origin` names it in the message.
NpyView parse_npy(std::string_view content, std::string_view origin);

std::vector<double> to_doubles(const NpyView& array, std::string_view origin);
bool holds_text(const NpyView& array);
// In UTF-8.
std::vector<std::string> to_texts(const NpyView& array, std::string_view origin);

// What precedes the elements of an array in C order.
std::string npy_header(Type type, std::span<const std::int64_t> shape);

// Maps a file that starts with such a header.
Array map_npy(const std::filesystem::path& path);

}  // namespace odec
