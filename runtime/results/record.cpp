#include "runtime/results/record.h"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "compiler/support/errors.h"
#include "compiler/support/text.h"
#include "runtime/abi/columns_json.h"
#include "runtime/platform/file.h"
#include "runtime/results/arrays.h"

namespace odec {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::pair<const char*, std::vector<std::string> Names::*> name_lists[] = {
    {"varied", &Names::varied},        {"final", &Names::final},   {"series", &Names::series},
    {"summaries", &Names::summaries},  {"events", &Names::events}, {"reduced", &Names::reduced},
    {"statistics", &Names::statistics}};

// JSON has no NaN and no infinity, so these go as text.
Json number(double value) { return std::isfinite(value) ? Json(value) : Json(fmt::to_string(value)); }
double number(const Json& value) {
  return value.is_string() ? parse_number(value.get<std::string>()).value_or(NAN) : value.get<double>();
}

std::string dump(const Json& json) { return json.dump(1, ' ', false, Json::error_handler_t::replace) + "\n"; }

Json settings_of(const Options& options) {
  Json settings;
  for (const Flag& flag : flags())
    std::visit(
        [&]<class T>(const T& value) {
          Json& setting = settings[std::string(flag.name)];
          if constexpr (std::is_same_v<T, double>)
            setting = number(value);
          else if constexpr (!std::is_same_v<T, std::monostate>)
            setting = value;
        },
        flag.show(options));
  return settings;
}

void write_failures(const Failures& failures, Json& json) {
  json["failed"] = failures.count;
  json["failed_by_status"] = failures.by_status;
  if (failures.count == 0) return;
  Json& first = json["first_failure"] = {
      {"run", failures.first_run}, {"status", failures.first_status}, {"t", number(failures.first_time)}};
  first["varied"] = Json::array();
  for (const double value : failures.first_values) first["varied"].push_back(number(value));
}

Failures read_failures(const Json& json) {
  Failures failures{json.at("failed"), json.at("failed_by_status")};
  if (failures.count == 0) return failures;
  const Json& first = json.at("first_failure");
  failures.first_run = first.at("run");
  failures.first_status = first.at("status");
  failures.first_time = number(first.at("t"));
  for (const Json& value : first.at("varied")) failures.first_values.push_back(number(value));
  return failures;
}

Json to_json(const Verification& verification) {
  Json json{{"method", verification.method},
            {"rtol", verification.rtol},
            {"runs", verification.runs},
            {"unverified_runs", verification.unverified_runs},
            {"outputs", Json::array()}};
  for (const VerifiedOutput& output : verification.outputs)
    json["outputs"].push_back({{"table", output.table},
                               {"name", output.name},
                               {"digits", output.digits()},
                               {"absolute", number(output.absolute)},
                               {"relative", number(output.relative)},
                               {"run", output.run}});
  return json;
}

Verification read_verification(const Json& json) {
  Verification verification{json.at("method"), json.at("rtol"), json.at("runs"), json.at("unverified_runs")};
  for (const Json& output : json.at("outputs"))
    verification.outputs.push_back({output.at("table"), output.at("name"), number(output.at("absolute")),
                                    number(output.at("relative")), output.at("run")});
  return verification;
}

// The key `groups` is optional in format 1. Without it, only a label such as "x[3]" tells of an array.
std::vector<ColumnGroup> arrays_by_label(const std::vector<std::string>& labels) {
  abi::ColumnsBuilder columns;
  for (const std::string& label : labels)
    columns.add(label, {label.ends_with(']') ? label.substr(0, label.rfind('[')) : ""});
  return std::move(columns).finish().groups;
}

template <class Read>
auto read_json(std::string_view text, const std::filesystem::path& file, Read read) {
  try {
    const Json json = Json::parse(text);
    if (json.at("format") != result_format)
      throw UserError(fmt::format("{} has format {}, and this odec reads format {}", file.string(),
                                  json["format"].dump(), result_format));
    return read(json);
  } catch (const Json::exception& error) {
    throw UserError(fmt::format("{} is damaged ({})", file.string(), error.what()));
  }
}

}  // namespace

std::string to_json(const ResumeKey& key) {
  return dump({{"format", result_format}, {"fingerprint", key.fingerprint}, {"slice_rows", key.slice_rows}});
}

ResumeKey read_resume_key(const std::filesystem::path& file) {
  return read_json(map_file(file).text(), file, [](const Json& json) {
    return ResumeKey{json.at("fingerprint"), json.value("slice_rows", std::int64_t{0})};
  });
}

std::string to_json(const Result& result, const Options& options, const abi::Manifest& manifest,
                    const ResumeKey& key) {
  Json json{{"format", result_format},         {"name", manifest.name},   {"method", result.method},
            {"precision", manifest.precision}, {"device", result.device}, {"runs", result.runs}};
  write_failures(result.failures, json);
  json["statuses"] = status_names();
  for (const auto& [key, list] : name_lists) json[key] = result.names.*list;
  for (const GroupedNames& list : grouped_names) json["groups"][list.name] = result.groups.*list.groups;
  json["predictions"] = result.names.predictions;
  json["observed"] = result.names.observed;
  json["warnings"] = result.warnings;
  json["grid"] = json["arrays"] = Json::array();
  json["set"] = json["used_files"] = Json::object();
  for (const Axis& axis : result.grid) json["grid"].push_back({{"name", axis.name}, {"size", axis.size}});
  for (const Assignment& given : result.set) json["set"][given.name] = number(given.value);
  for (const RunArrayInfo& info : run_arrays)
    if ((result.*info.array).present()) json["arrays"].push_back(info.name);
  for (const BatchArrayInfo& info : batch_arrays)
    if ((result.*info.array).present()) json["arrays"].push_back(info.name);
  json["times_are_relative"] = result.times_are_relative;
  json["quantile_rank_error"] = result.quantile_rank_error;
  json["continuations"] = result.continuations;
  json["chunks"] = result.chunks;
  for (const auto& [key, field] : timing_fields) json["timing"][key] = result.timing.*field;
  if (result.verification) json["verification"] = to_json(*result.verification);
  if (!result.ids.empty()) json["ids"] = result.ids;
  json["settings"] = settings_of(options);
  json["fingerprint"] = key.fingerprint;
  json["model"] = manifest.sources.at(0).text;
  for (std::size_t i = 1; i < manifest.sources.size(); ++i)
    json["used_files"][manifest.sources[i].path] = manifest.sources[i].text;
  return dump(json);
}

std::vector<std::string> listed_arrays(const std::filesystem::path& file) {
  return read_json(map_file(file).text(), file,
                   [](const Json& json) { return json.at("arrays").get<std::vector<std::string>>(); });
}

Result parse_record(std::string_view text, const std::filesystem::path& file,
                    const std::function<Array(std::string_view name)>& load_array) {
  return read_json(text, file, [&](const Json& json) {
    Result result;
    result.runs = json.at("runs");
    result.method = json.at("method");
    result.device = json.at("device");
    result.failures = read_failures(json);
    result.times_are_relative = json.at("times_are_relative");
    result.quantile_rank_error = json.at("quantile_rank_error");
    result.continuations = json.at("continuations");
    result.chunks = json.at("chunks");
    if (json.contains("verification")) result.verification = read_verification(json["verification"]);
    if (json.contains("ids")) json["ids"].get_to(result.ids);
    for (const auto& [key, list] : name_lists) json.at(key).get_to(result.names.*list);
    for (const auto& [key, list] : {std::pair("predictions", &result.names.predictions),
                                    {"observed", &result.names.observed},
                                    {"warnings", &result.warnings}})
      if (json.contains(key)) json[key].get_to(*list);
    for (const GroupedNames& list : grouped_names)
      result.groups.*list.groups = json.contains("groups") && json["groups"].contains(list.name)
                                       ? json["groups"].at(list.name).get<std::vector<ColumnGroup>>()
                                       : arrays_by_label(result.names.*list.labels);
    for (const auto& [key, field] : timing_fields) result.timing.*field = json.at("timing").at(key);
    for (const Json& axis : json.at("grid")) result.grid.push_back({axis.at("name"), axis.at("size")});
    for (const auto& [name, value] : json.at("set").items()) result.set.push_back({name, number(value)});
    const std::vector<std::string> present = json.at("arrays");
    const auto map = [&](std::string_view name, Array& array) {
      if (std::ranges::contains(present, name)) array = load_array(name);
    };
    for (const RunArrayInfo& info : run_arrays) map(info.name, result.*info.array);
    for (const BatchArrayInfo& info : batch_arrays) map(info.name, result.*info.array);
    return result;
  });
}

}  // namespace odec
