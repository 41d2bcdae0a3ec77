#include "compiler/stub.h"

#include <ankerl/unordered_dense.h>
#include <fmt/format.h>

#include <algorithm>
#include <ranges>

namespace odec {
namespace {

// The keywords of C++, the macros that standard headers bring, and what the stub itself declares.
constexpr std::string_view reserved =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t "
    "class"
    " co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue "
    "decltype"
    " default delete do double dynamic_cast else enum explicit export extern false float for friend goto if "
    "inline"
    " int long mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public"
    " register reinterpret_cast requires return short signed sizeof static static_assert static_cast struct "
    "switch"
    " template this thread_local throw true try typedef typeid typename union unsigned using virtual void "
    "volatile"
    " wchar_t while xor xor_eq assert errno linux unix stdin stdout stderr EOF NULL NAN INFINITY EIO EDOM "
    "ERANGE"
    " EBUSY EACCES EAGAIN EL2HLT std odec main Real ";

bool is_reserved(std::string_view word) {
  static const auto words = [] {
    ankerl::unordered_dense::set<std::string_view> all;
    for (const auto each : std::views::split(reserved, ' ')) all.emplace(each.begin(), each.end());
    return all;
  }();
  return words.contains(word);
}

// Any bytes as a string literal.
std::string literal(std::string_view text) {
  std::string quoted = "\"";
  for (const unsigned char c : text)
    if (c < ' ' || c > '~' || c == '"' || c == '\\' || c == '?')
      quoted += fmt::format("\\{:03o}", c);
    else
      quoted += static_cast<char>(c);
  return quoted + '"';
}

// Gives out identifiers that differ from each other. `w[1,2]` becomes w_1_2, and `σ` becomes uCF83.
class Identifiers {
 public:
  std::string make(std::string_view name) {
    std::string word;
    for (const unsigned char c : name) {
      if (c >= 0x80)
        word += fmt::format("{}{:02X}", c >= 0xc0 ? "u" : "", c);
      else if (std::isalnum(c) != 0)
        word += static_cast<char>(c);
      else if (!word.empty() && word.back() != '_')
        word += '_';
    }
    if (word.ends_with('_')) word.pop_back();
    if (word.empty() || std::isdigit(word[0]) != 0) word.insert(0, "n");
    std::string unique = is_reserved(word) ? word + '_' : word;
    for (int copy = 2; !taken_.insert(unique).second; ++copy) unique = fmt::format("{}_{}", word, copy);
    return unique;
  }

 private:
  ankerl::unordered_dense::set<std::string> taken_;
};

// A namespace with one constant of `type` for each name, made from its name or from its index.
std::string constants(std::string_view space, std::string_view type, const std::vector<std::string>& names,
                      bool by_index) {
  Identifiers identifiers;
  std::string text = fmt::format("namespace {} {{\n", space);
  for (std::size_t i = 0; i < names.size(); ++i)
    fmt::format_to(std::back_inserter(text), "inline constexpr ::odec::{} {}{{{}{}}};\n", type,
                   identifiers.make(names[i]), literal(names[i]), by_index ? fmt::format(", {}", i) : "");
  return text + fmt::format("}}  // namespace {}\n\n", space);
}

}  // namespace

std::string host_stub(const abi::Manifest& manifest) {
  std::vector<std::string> parameters, initial_values;
  for (std::int64_t i = 0; i < manifest.settable.size(); ++i)
    (manifest.settable_values[i].is_state ? initial_values : parameters)
        .push_back(manifest.settable.labels[i]);
  const std::string space = Identifiers().make(manifest.name);
  return fmt::format(
      "// Written by odec: the names of a compiled model, for use with odec::Solver.\n"
      "#pragma once\n\n"
      "#include <odec/typed.h>\n\n"
      "namespace odec::models::{0} {{\n\n"
      "using Real = {1};\n\n"
      "{2}{3}{4}{5}{6}"
      "}}  // namespace odec::models::{0}\n",
      space, manifest.precision == "f32" ? "float" : "double",
      constants("parameter", "Settable", parameters, false),
      constants("initial", "Settable", initial_values, false),
      constants("final", "Final<Real>", manifest.final.labels, true),
      constants("series", "Series<Real>", manifest.series.labels, true),
      constants("summary", "Summary<Real>", manifest.summaries.labels, true));
}

}  // namespace odec
