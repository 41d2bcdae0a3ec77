#include "runtime/tables/npy.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#include "compiler/support/errors.h"
#include "compiler/support/text.h"
#include "runtime/platform/file.h"

namespace odec {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::string_view dtypes[] = {"|u1", "<i4", "<i8", "<f4", "<f8"};  // in the order of Type

// What follows a key of the header's dictionary. Python takes either kind of quotes.
std::string_view after_key(std::string_view header, std::string_view key) {
  const std::size_t colon = header.find(':', header.find(key));
  return colon == std::string_view::npos ? "" : trimmed(header.substr(colon + 1));
}

// The text from after the first character up to `close`.
std::string_view enclosed(std::string_view text, char close) {
  return text.substr(1, text.find(close, 1) - 1);
}

template <class T>
std::vector<double> convert(const NpyView& array) {
  const bool big_endian = array.dtype[0] == '>';
  std::vector<double> values(array.data.size() / sizeof(T));
  for (std::size_t i = 0; i < values.size(); ++i) {
    std::array<char, sizeof(T)> bytes{};
    std::memcpy(bytes.data(), &array.data[i * sizeof(T)], sizeof(T));
    if (big_endian) std::ranges::reverse(bytes);
    values[i] = static_cast<double>(std::bit_cast<T>(bytes));
  }
  return values;
}

constexpr std::pair<std::string_view, std::vector<double> (*)(const NpyView&)> converters[] = {
    {"f8", convert<double>},        {"f4", convert<float>},         {"i8", convert<std::int64_t>},
    {"i4", convert<std::int32_t>},  {"i2", convert<std::int16_t>},  {"i1", convert<std::int8_t>},
    {"u8", convert<std::uint64_t>}, {"u4", convert<std::uint32_t>}, {"u2", convert<std::uint16_t>},
    {"u1", convert<std::uint8_t>},  {"b1", convert<std::uint8_t>}};

auto converter_for(std::string_view dtype, std::string_view origin) {
  for (const auto& [name, converter] : converters)
    if (dtype.size() == 3 && dtype.ends_with(name)) return converter;
  throw UserError(
      fmt::format("{} has the dtype `{}`; save it as float64, float32 or integers", origin, dtype));
}

// Text is UTF-32, padded with zeros.
bool is_text(std::string_view dtype) { return dtype.starts_with("<U"); }

double element_bytes(std::string_view dtype, std::string_view origin) {
  if (const double characters = is_text(dtype) ? parse_number(dtype.substr(2)).value_or(0) : 0;
      characters >= 1)
    return sizeof(char32_t) * std::floor(characters);
  converter_for(dtype, origin);
  return dtype[2] - '0';
}

}  // namespace

NpyView parse_npy(std::string_view content, std::string_view origin) {
  const auto damaged = [&] { return UserError(fmt::format("{} is not a whole NumPy array", origin)); };
  if (!content.starts_with(magic) || content.size() < 12) throw damaged();
  const int version = static_cast<unsigned char>(content[magic.size()]);
  if (version < 1 || version > 3)
    throw UserError(
        fmt::format("{} has version {} of NumPy's format, and odec reads 1 to 3", origin, version));
  const std::size_t length_bytes = version == 1 ? 2 : 4;
  const std::size_t header_begin = magic.size() + 2 + length_bytes;
  std::size_t length = 0;
  std::memcpy(&length, &content[magic.size() + 2], length_bytes);
  if (header_begin + length > content.size()) throw damaged();

  const std::string_view header = content.substr(header_begin, length);
  const std::string_view descr = after_key(header, "descr"), shape = after_key(header, "shape");
  if (descr.starts_with('['))
    throw UserError(fmt::format("{} is a structured array; save each field as an array of its own", origin));
  if (descr.empty() || !shape.starts_with('(')) throw damaged();
  NpyView array{std::string(enclosed(descr, descr.front())),
                {},
                content.substr(header_begin + length),
                !after_key(header, "fortran_order").starts_with("True")};
  double bytes = element_bytes(array.dtype, origin), bound = 1;
  for (std::string& extent : split_list(enclosed(shape, ')'))) {
    if (extent.ends_with('L')) extent.pop_back();  // Python 2's long integers
    if (extent.empty()) continue;
    const double size = parse_number(extent).value_or(-1);
    // The extents of an empty array must not overflow either.
    bound *= std::max(size, 1.0);
    if (size < 0 || size != std::floor(size) || bound >= 0x1p53) throw damaged();
    array.shape.push_back(static_cast<std::int64_t>(size));
    bytes *= size;
  }
  if (bytes != static_cast<double>(array.data.size())) throw damaged();
  return array;
}

std::vector<double> to_doubles(const NpyView& array, std::string_view origin) {
  return converter_for(array.dtype, origin)(array);
}

bool holds_text(const NpyView& array) { return is_text(array.dtype); }

std::vector<std::string> to_texts(const NpyView& array, std::string_view origin) {
  if (!is_text(array.dtype)) throw UserError(fmt::format("{} must hold names, as an array of str", origin));
  std::vector<std::string> texts;
  if (array.data.empty()) return texts;
  const auto size = static_cast<std::size_t>(element_bytes(array.dtype, origin));
  std::u32string text(size / sizeof(char32_t), 0);
  for (std::size_t at = 0; at < array.data.size(); at += size) {
    std::memcpy(text.data(), &array.data[at], size);
    texts.push_back(from_utf32(text.c_str(), origin));
  }
  return texts;
}

std::string npy_header(Type type, std::span<const std::int64_t> shape) {
  std::string text = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({},), }}",
                                 dtypes[std::to_underlying(type)], fmt::join(shape, ", "));
  constexpr std::size_t prefix = magic.size() + 4, alignment = 64;
  text.resize((prefix + text.size()) / alignment * alignment + alignment - prefix - 1, ' ');
  text += '\n';
  return std::string(magic) + '\1' + '\0' + static_cast<char>(text.size()) +
         static_cast<char>(text.size() >> 8) + text;
}

Array map_npy(const std::filesystem::path& path) {
  const FileContent content = map_file(path);
  const NpyView view = parse_npy(content.text(), path.string());
  const auto* dtype = std::ranges::find(dtypes, view.dtype);
  const bool is_aligned = (content.size - view.data.size()) % sizeof(double) == 0;
  if (dtype == std::end(dtypes) || view.shape.empty() || !view.is_in_c_order || !is_aligned)
    throw UserError(fmt::format("{} is not an array of a result", path.string()));
  return {.type = static_cast<Type>(dtype - dtypes),
          .shape = view.shape,
          .stride = view.shape.back(),
          .data = {content.data, content.data.get() + content.size - view.data.size()}};
}

}  // namespace odec
