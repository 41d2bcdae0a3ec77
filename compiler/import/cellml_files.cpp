#include "compiler/import/cellml_files.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace odec::importers::cellml {
namespace {

using xml::Element;

struct StandardUnit {
  std::string_view name;
  std::array<int, 7> exponents;  // of the first seven rows
  int decades = 0;
};

// clang-format off
constexpr StandardUnit standard[] = {
  {"metre", {1}}, {"kilogram", {0, 1}}, {"second", {0, 0, 1}}, {"ampere", {0, 0, 0, 1}},
  {"kelvin", {0, 0, 0, 0, 1}}, {"mole", {0, 0, 0, 0, 0, 1}}, {"candela", {0, 0, 0, 0, 0, 0, 1}},
  {"dimensionless", {}}, {"radian", {}}, {"steradian", {}}, {"meter", {1}}, {"gram", {0, 1}, -3},
  {"litre", {3}, -3}, {"liter", {3}, -3}, {"celsius", {0, 0, 0, 0, 1}}, {"hertz", {0, 0, -1}},
  {"becquerel", {0, 0, -1}}, {"newton", {1, 1, -2}}, {"pascal", {-1, 1, -2}}, {"joule", {2, 1, -2}},
  {"watt", {2, 1, -3}}, {"coulomb", {0, 0, 1, 1}}, {"volt", {2, 1, -3, -1}}, {"farad", {-2, -1, 4, 2}},
  {"ohm", {2, 1, -3, -2}}, {"siemens", {-2, -1, 3, 2}}, {"weber", {2, 1, -2, -1}}, {"tesla", {0, 1, -2, -1}},
  {"henry", {2, 1, -2, -2}}, {"gray", {2, 0, -2}}, {"sievert", {2, 0, -2}}, {"katal", {0, 0, -1, 0, 0, 1}},
  {"lumen", {0, 0, 0, 0, 0, 0, 1}}, {"lux", {-2, 0, 0, 0, 0, 0, 1}},
};

constexpr std::pair<std::string_view, int> prefixes[] = {
  {"yotta", 24}, {"zetta", 21}, {"exa", 18}, {"peta", 15}, {"tera", 12}, {"giga", 9}, {"mega", 6}, {"kilo", 3},
  {"hecto", 2}, {"deca", 1}, {"deka", 1}, {"deci", -1}, {"centi", -2}, {"milli", -3}, {"micro", -6}, {"nano", -9},
  {"pico", -12}, {"femto", -15}, {"atto", -18}, {"zepto", -21}, {"yocto", -24},
};
// clang-format on

double decades_of_prefix(const Element& unit) {
  for (const auto& [name, decades] : prefixes)
    if (unit.attribute("prefix") == name) return decades;
  return unit.number("prefix").value_or(0);
}

}  // namespace

const Element& Files::imported_by(const Element& import) {
  const auto link = std::ranges::find_if(import.attributes,
                                         [](const auto& entry) { return entry.first.ends_with("href"); });
  if (link == import.attributes.end()) fail(import.span, "<import> needs the attribute `xlink:href`");
  return models_.root(link->second, import.span);
}

void Files::Units::multiply(const Units& factor, double exponent) {
  multiplier *= std::pow(factor.multiplier, exponent);
  decades += factor.decades * exponent;
  for (const auto& [base, power] : factor.dimensions) dimensions[base] += power * exponent;
  std::erase_if(dimensions, [](const auto& entry) { return entry.second == 0; });
}

std::optional<Files::Units> Files::standard_units(const std::string& name) {
  const StandardUnit* row = std::ranges::find(standard, name, &StandardUnit::name);
  if (row == std::end(standard)) return std::nullopt;
  Units units{.decades = static_cast<double>(row->decades), .offset = name == "celsius" ? -273.15 : 0};
  for (size_t i = 0; i < row->exponents.size(); ++i)
    if (row->exponents[i] != 0) units.dimensions[std::string(standard[i].name)] = row->exponents[i];
  return units;
}

const Files::Definition* Files::definition_in(const Element& parent, const std::string& name) {
  const auto [entry, is_new] = definitions_.try_emplace(&parent);
  std::map<std::string, Definition>& known = entry->second;
  if (is_new) {
    for (const Element* own : parent.all("units")) known.try_emplace(own->attribute("name"), own, nullptr);
    for (const Element* import : parent.all("import"))
      for (const Element* alias : import->all("units"))
        known.try_emplace(alias->attribute("name"), alias, import);
  }
  return known.contains(name) ? &known.at(name) : nullptr;
}

std::optional<Files::Units> Files::find_units(const std::string& name, Context context, int depth) {
  const Definition* found = context.component ? definition_in(*context.component, name) : nullptr;
  if (!found) found = definition_in(*context.model, name), context.component = nullptr;
  if (!found) return standard_units(name);
  if (depth > max_depth)
    fail(found->units->span,
         fmt::format("the units `{}` are defined in a cycle, or deeper than the limit of {}", name,
                     max_depth));
  if (!found->import) return read_units(*found->units, context, depth);
  return find_units(found->units->required("units_ref"), {&imported_by(*found->import)}, depth + 1);
}

std::optional<Files::Units> Files::read_units(const Element& units, Context context, int depth) {
  if (units_.contains(&units)) return units_.at(&units);
  const std::string name = units.required("name");
  const std::vector<const Element*> parts = units.all("unit");
  Units product;
  if (parts.empty()) product.dimensions[name] = 1;
  for (const Element* part : parts) {
    std::optional<Units> factor = find_units(part->required("units"), context, depth + 1);
    if (!factor) return units_[&units] = std::nullopt;
    const double exponent = part->number("exponent").value_or(1);
    factor->decades += decades_of_prefix(*part);
    product.multiply(*factor, exponent);
    product.multiplier *= part->number("multiplier").value_or(1);
    if (parts.size() == 1 && exponent == 1)
      product.offset = factor->offset + part->number("offset").value_or(0);
  }
  return units_[&units] = product;
}

std::optional<double> Files::conversion(const Element& from, Context from_context, const Element& to,
                                        Context to_context) {
  const std::string from_name = from.attribute("units"), to_name = to.attribute("units");
  const std::optional<Units> source = find_units(from_name, from_context, 0),
                             target = find_units(to_name, to_context, 0);
  if (!source || !target) {
    if (from_name == to_name) return 1;
    fail((source ? to : from).span,
         fmt::format("the units `{}` are not fully defined", source ? to_name : from_name));
  }
  if (source->dimensions != target->dimensions) return std::nullopt;
  if (source->offset != target->offset) refuse(to.span, "conversions between units with different offsets");
  const double factor =
      source->multiplier / target->multiplier * std::pow(10, source->decades - target->decades);
  return std::abs(factor - 1) < 1e-14 ? 1 : factor;
}

}  // namespace odec::importers::cellml
