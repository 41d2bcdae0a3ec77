#include "compiler/integrate/method.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>

#include "compiler/support/embedded.h"
#include "compiler/support/errors.h"
#include "compiler/support/spelling.h"
#include "compiler/support/text.h"

namespace odec::integrate {
namespace {

using nlohmann::json;

constexpr std::string_view folder = "methods/", extension = ".json";
constexpr int lowest_taylor_order = 3, highest_taylor_order = 30;

// What SciPy, MATLAB and SUNDIALS call a method, and the nearest of ours. The nearest spelling would mislead:
// for the adaptive `rk45` it is the fixed-step `rk4`.
constexpr std::pair<std::string_view, std::string_view> foreign_names[] = {
    {"rk45", "dopri5"},  {"ode45", "dopri5"},        {"dp5", "dopri5"},     {"rk23", "bs3"},
    {"ode23", "bs3"},    {"ode78", "vern7"},         {"ode89", "dop853"},   {"dopri8", "dop853"},
    {"radau", "radau5"}, {"ode23s", "rosenbrock23"}, {"ode23tb", "trbdf2"}, {"ode15s", "bdf"},
    {"ndf", "bdf"},      {"cvode", "bdf"},           {"gear", "bdf"},       {"lsoda", "auto"},
    {"ode113", "auto"},  {"adams", "auto"}};

std::string suggest_method(std::string_view name) {
  for (const auto& [foreign, ours] : foreign_names)
    if (foreign == lower_case(name)) return fmt::format("; for that, use `{}`", ours);
  return did_you_mean(name, method_names());
}

// A number, or a fraction in a string.
double coefficient(const json& entry) {
  if (entry.is_number()) return entry;
  const std::string fraction = entry;
  return std::stod(fraction) / std::stod(fraction.substr(fraction.find('/') + 1));
}

Weights weights(const json& row) {
  Weights result(row.size());
  std::ranges::transform(row, result.begin(), coefficient);
  return result;
}

Matrix matrix(const json& rows) {
  Matrix result(rows.size());
  std::ranges::transform(rows, result.begin(), weights);
  return result;
}

// Null if there is none.
json read_method_file(std::string_view name) {
  for (const EmbeddedFile& file : stdlib_files()) {
    if (file.name != fmt::format("{}{}{}", folder, name, extension)) continue;
    json fields = json::parse(file.content);
    if (!fields.contains("like")) return fields;
    json inherited = read_method_file(fields.at("like").get<std::string>());
    inherited.update(fields);
    return inherited;
  }
  return {};
}

// The file is not const, so that a missing key reads as empty.
Method parse(std::string_view name, json file) {
  const auto* const family = std::ranges::find(family_names, file.at("family").get<std::string>());
  ensure(family != std::end(family_names), "a method of no known family");
  json& dense = file["dense"];
  json& noise = file["noise"];
  const std::string algebra = file.value("linear_algebra", "lu");
  return {.name = std::string(name),
          .description = file.at("description"),
          .family = static_cast<Family>(family - family_names),
          .order = file.value("order", 0),
          .error_order = file.value("error_order", 0),
          .stability = file.value("stability", 0.0),
          .c = weights(file["c"]),
          .a = matrix(file["a"]),
          .b = weights(file["b"]),
          .error = weights(file["error"]),
          .coarse_error = weights(file["coarse_error"]),
          .dense = {dense.empty() ? 1 : dense.at("order").get<int>(), weights(dense["c"]), matrix(dense["a"]),
                    matrix(dense["weights"])},
          .gamma = coefficient(file.value("gamma", json(0))),
          .coupling = matrix(file["coupling"]),
          .d = weights(file["d"]),
          .transform = matrix(file["transform"]),
          .inverse_transform = matrix(file["inverse_transform"]),
          .real_eigenvalue = file.value("real_eigenvalue", 0.0),
          .complex_eigenvalues = matrix(file["complex_eigenvalues"]),
          .advance = weights(file["advance"]),
          .kappa = weights(file["kappa"]),
          .linear_algebra = algebra == "lu"      ? LinearAlgebra::lu
                            : algebra == "gmres" ? LinearAlgebra::gmres
                                                 : LinearAlgebra::either,
          .noise = {weights(noise["c"]), matrix(noise["a"]), matrix(noise["in_drift_stages"]),
                    matrix(noise["in_noise_stages"]), matrix(noise["weights"])}};
}

}  // namespace

std::vector<std::string> method_names() {
  std::vector<std::string> names;
  for (const EmbeddedFile& file : stdlib_files())
    if (file.name.starts_with(folder))
      names.emplace_back(
          file.name.substr(folder.size(), file.name.size() - folder.size() - extension.size()));
  return names;
}

Method find_method(std::string_view name) {
  if (json file = read_method_file(name); !file.is_null()) return parse(name, std::move(file));

  constexpr std::string_view taylor = "taylor";
  int order = 0;
  if (name.starts_with(taylor) &&
      std::from_chars(name.begin() + taylor.size(), name.end(), order).ptr == name.end()) {
    if (order < lowest_taylor_order || order > highest_taylor_order)
      throw UserError(fmt::format("the order of `taylor` must be from {} to {}", lowest_taylor_order,
                                  highest_taylor_order));
    return taylor_method(order);
  }
  throw UserError(fmt::format("unknown method `{}` (see --list-methods){}", name, suggest_method(name)));
}

Method taylor_method(int order) {
  Method method = find_method("taylor");
  method.name += std::to_string(order);
  method.order = method.dense.order = order;
  method.error_order = order - 1;
  method.stability = 1.3 + 0.37 * method.dense_degree();  // fits the truncated exponential within 3%
  return method;
}

}  // namespace odec::integrate
