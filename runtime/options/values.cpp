#include "runtime/options/values.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

#include "compiler/support/spelling.h"
#include "compiler/support/text.h"
#include "runtime/program/hash.h"
#include "runtime/tables/array_file.h"

namespace odec {
namespace {

// Each in the order of its Kind.
const std::vector<std::string> sequences{"list", "linspace", "geomspace"};
const std::vector<std::string> distributions{"uniform", "loguniform", "normal", "lognormal"};
const std::vector<std::string> statistics{"mean", "std", "min", "max", "count", "quantile"};

// As NumPy, MATLAB and R have them.
constexpr std::pair<std::string_view, std::string_view> foreign_distributions[] = {
    {"randn", "normal(0,1)"}, {"rnorm", "normal(mean,sd)"}, {"gaussian", "normal(mean,sd)"},
    {"rand", "uniform(0,1)"}, {"random", "uniform(0,1)"},   {"runif", "uniform(a,b)"}};

struct Call {
  std::string function;
  std::vector<std::string> arguments;
};

// Text without brackets is a call without arguments.
Call split_call(std::string_view text) {
  text = trimmed(text);
  const std::size_t open = text.find('(');
  if (open == std::string_view::npos || !text.ends_with(')')) return {std::string(text), {}};
  return {std::string(trimmed(text.substr(0, open))),
          split_list(text.substr(open + 1, text.size() - open - 2))};
}

template <class Kind>
Kind kind_of(const Call& call, const std::vector<std::string>& names) {
  const auto found = std::ranges::find(names, call.function);
  if (found == names.end())
    throw UserError(fmt::format("`{}` is none of {}{}", call.function, fmt::join(names, ", "),
                                did_you_mean(call.function, names)));
  return static_cast<Kind>(found - names.begin());
}

void expect_arguments(const Call& call, std::size_t count) {
  if (call.arguments.size() != count)
    throw UserError(fmt::format("{} takes {} argument{}, not {}", call.function, count, count == 1 ? "" : "s",
                                call.arguments.size()));
}

// Splits NAME=VALUE. The name is empty if there is no sign.
std::pair<std::string, std::string_view> split_name(std::string_view text) {
  const std::size_t sign = text.find('=', text.starts_with('`') ? text.find('`', 1) : 0);
  if (sign == std::string_view::npos) return {"", text};
  return {std::string(trimmed(text.substr(0, sign))), trimmed(text.substr(sign + 1))};
}

}  // namespace

std::optional<double> ValueReader::evaluate(std::string_view text) const {
  if (const auto plain = parse_number(trimmed(text))) return plain;
  if (trimmed(text).empty()) return std::nullopt;
  return Compiler(options_).evaluate(text, Cache(options_.cache));
}

double ValueReader::number(std::string_view text) const {
  if (const auto value = evaluate(text)) return *value;
  throw UserError(trimmed(text).empty() ? "a number is missing" : fmt::format("`{}` is not a number", text));
}

std::optional<NumberArray> ValueReader::array(std::string_view text) const {
  if (const Call call = split_call(text); call.function == "load") {
    expect_arguments(call, 1);
    // A shell may have taken the quotes.
    const std::string& file = call.arguments[0];
    const bool is_quoted = file.size() > 1 && (file[0] == '"' || file[0] == '\'') && file.back() == file[0];
    return read_array(is_quoted ? file.substr(1, file.size() - 2) : file);
  }
  if (!text.starts_with('[') || !text.ends_with(']')) return std::nullopt;
  NumberArray list{{0}, {}, "the list"};
  for (const std::string& item : split_list(text.substr(1, text.size() - 2))) {
    const std::optional<NumberArray> inner = array(item);
    const NumberArray row = inner ? *inner : NumberArray{{}, {number(item)}};
    if (list.shape[0]++ == 0) list.shape.append_range(row.shape);
    if (!std::ranges::equal(row.shape, std::span(list.shape).subspan(1)))
      throw UserError("the rows of this list differ in length");
    list.values.append_range(row.values);
  }
  return list;
}

void ValueReader::read(std::string_view text, bool& value) const {
  if (text != "true" && text != "false") throw UserError("it is either true or false");
  value = text == "true";
}

void ValueReader::read(std::string_view text, double& value) const { value = number(text); }

void ValueReader::read(std::string_view text, std::int64_t& value) const {
  const double given = number(text);
  if (given != std::floor(given)) throw UserError(fmt::format("`{}` is not a whole number", text));
  if (std::abs(given) > 0x1p53) throw UserError(fmt::format("`{}` is too large", text));
  value = static_cast<std::int64_t>(given);
}

void ValueReader::read(std::string_view text, std::uint64_t& value) const {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end())
    throw UserError("it must be a whole number from 0 to 2^64 - 1");
}

void ValueReader::read(std::string_view text, std::string& value) const {
  value = trimmed(text);
  if (value.empty()) throw UserError("a value is missing");
}

void ValueReader::read(std::string_view text, std::filesystem::path& value) const {
  if (text.empty()) throw UserError("a path is missing");
  value = text;
}

void ValueReader::read(std::string_view text, Time& value) const {
  if (const auto constant = evaluate(text))
    value = *constant;
  else
    read(text, value.emplace<std::string>());
}

void ValueReader::read(std::string_view text, Memory& value) const {
  constexpr std::pair<std::string_view, double> units[] = {
      {"", 1},         {"b", 1},        {"%", 0.01},   {"kib", 0x1p10}, {"mib", 0x1p20},
      {"gib", 0x1p30}, {"tib", 0x1p40}, {"k", 0x1p10}, {"m", 0x1p20},   {"g", 0x1p30},
      {"t", 0x1p40},   {"kb", 1e3},     {"mb", 1e6},   {"gb", 1e9},     {"tb", 1e12}};
  const std::size_t end = text.find_last_of("0123456789.") + 1;
  const std::string unit = lower_case(trimmed(text.substr(end)));
  const auto* known = std::ranges::find(units, unit, &std::pair<std::string_view, double>::first);
  const auto amount = parse_number(trimmed(text.substr(0, end)));
  if (known == std::end(units) || !amount)
    throw UserError("write a size such as 64MiB or 2GiB, or a share such as 50%");
  value = {*amount * known->second, unit == "%"};
}

void ValueReader::read(std::string_view text, Sequence& value) const {
  const Call call = split_call(text);
  if (call.function == "logspace" && call.arguments.size() == 3)
    throw UserError(fmt::format(
        "write geomspace({:g},{:g},{}), which takes the two ends and not their exponents",
        std::pow(10, number(call.arguments[0])), std::pow(10, number(call.arguments[1])), call.arguments[2]));
  if (call.function.ends_with("space") && !call.arguments.empty()) {
    const std::vector<std::string> generators(sequences.begin() + 1, sequences.end());
    value.kind = static_cast<Sequence::Kind>(1 + kind_of<int>(call, generators));
    expect_arguments(call, 3);
    value.values = {number(call.arguments[0]), number(call.arguments[1])};
    read(call.arguments[2], value.count);
    return;
  }
  text = trimmed(text);
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  for (const std::string& item : split_list(text)) {
    const auto constant = evaluate(item);
    if (!constant)
      throw UserError(
          fmt::format("`{}` is not a number; write 1,2,5, linspace(a,b,n) or geomspace(a,b,n)", item));
    value.values.push_back(*constant);
  }
}

void ValueReader::read(std::string_view text, Assignment& value) const {
  const auto [name, given] = split_name(text);
  if (std::optional<NumberArray> array = name.empty() ? std::nullopt : this->array(given)) {
    value = {name, 0, std::make_shared<NumberArray>(*std::move(array))};
    return;
  }
  const auto constant = evaluate(given);
  if (name.empty() && !constant) throw UserError("write NAME=VALUE");
  value = {name, constant ? *constant : number(given)};
}

void ValueReader::read(std::string_view text, Sweep& value) const {
  const auto [name, given] = split_name(text);
  if (name.empty()) throw UserError("write NAME=VALUES, such as k=1,2,5");
  value.name = name;
  read(given, value.values);
}

void ValueReader::read(std::string_view text, Sample& value) const {
  const auto [name, given] = split_name(text);
  if (name.empty()) throw UserError("write NAME=DISTRIBUTION, such as k=uniform(0,1)");
  const Call call = split_call(given);
  for (const auto& [foreign, ours] : foreign_distributions)
    if (call.function == foreign) throw UserError(fmt::format("write {}", ours));
  const auto kind = kind_of<Sample::Kind>(call, distributions);
  expect_arguments(call, 2);
  value = {name, kind, number(call.arguments[0]), number(call.arguments[1])};
}

void ValueReader::read(std::string_view text, Correlation& value) const {
  const std::size_t sign = text.rfind('=');
  const std::vector<std::string> names = split_list(text.substr(0, sign));
  if (sign == std::string_view::npos || names.size() != 2)
    throw UserError("write NAME,NAME=VALUE, such as CL,V=0.6");
  value = {names[0], names[1], number(text.substr(sign + 1))};
}

void ValueReader::read(std::string_view text, Statistic& value) const {
  const Call call = text == "median" ? Call{"quantile", {"0.5"}} : split_call(text);
  value = {std::string(text), kind_of<Statistic::Kind>(call, statistics)};
  expect_arguments(call, value.kind == Statistic::Kind::quantile ? 1 : 0);
  if (!call.arguments.empty()) value.level = number(call.arguments[0]);
}

std::string to_text(const std::string& value) { return value; }

std::string to_text(const std::filesystem::path& value) { return value; }

std::string to_text(const TableSource& value) { return value.columns.empty() ? value.file : "in memory"; }

std::string to_text(const ResultSource& value) { return value.result ? "in memory" : value.folder; }

std::string to_text(const Memory& value) {
  return value.is_share ? fmt::format("{:g}%", 100 * value.amount) : fmt::format("{}B", value.amount);
}

// A result has the values themselves in its arrays, and as text they would take longer than solving.
std::string to_text(const Sequence& value) {
  constexpr std::size_t longest_shown = 1000;
  if (const std::size_t count = value.values.size(); count > longest_shown)
    return fmt::format("{} values with the hash {}", count, hash(std::as_bytes(std::span(value.values))));
  if (value.kind == Sequence::Kind::list) return fmt::to_string(fmt::join(value.values, ","));
  return fmt::format("{}({},{})", sequences[std::to_underlying(value.kind)], fmt::join(value.values, ","),
                     value.count);
}

std::string to_text(const Assignment& value) {
  if (value.array)
    return fmt::format("{}={} values with the hash {}", value.name, value.array->values.size(),
                       hash(std::as_bytes(std::span(value.array->values))));
  return fmt::format("{}{}{}", value.name, value.name.empty() ? "" : "=", value.value);
}

std::string to_text(const Sweep& value) { return value.name + "=" + to_text(value.values); }

std::string to_text(const Sample& value) {
  return fmt::format("{}={}({},{})", value.name, distributions[std::to_underlying(value.kind)], value.a,
                     value.b);
}

std::string to_text(const Correlation& value) {
  return fmt::format("{},{}={}", value.first, value.second, value.value);
}

std::string to_text(const Statistic& value) { return value.name; }

std::string size_text(double bytes) {
  constexpr std::string_view units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  std::size_t unit = 0;
  for (; bytes >= 1000 && unit + 1 < std::size(units); ++unit) bytes /= 1024;
  return fmt::format("{:.3g} {}", bytes, units[unit]);
}

}  // namespace odec
