#include "tests/oracle/audit.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "compiler/import/load.h"

namespace odec::oracle {
namespace {

using syntax::Role;

std::string label_of(const Output& output) {
  if (output.kind == Output::Kind::named) return output.name;
  return output.kind == Output::Kind::rate ? output.name + "'"
                                           : fmt::format("d({}')/d({})", output.name, output.by);
}

std::map<Output, Node> quantities_of(WrittenModel& model) {
  std::map<Output, Node> quantities;
  for (const Role role : {Role::constant, Role::definition})
    for (const auto& [name, node] : model.elements(role)) quantities[{Output::Kind::named, name}] = node;
  std::map<std::string, Node> variables = model.elements(Role::state);
  variables.merge(model.elements(Role::unknown));
  const std::map<std::string, Node> given = model.ito_rates();
  std::vector<Node> rates;
  for (const auto& [name, node] : variables)
    quantities[{Output::Kind::rate, name}] =
        rates.emplace_back(given.contains(name) ? given.at(name) : model.rate_of(name));
  for (const auto& [by, variable] : variables) {
    auto state = variables.begin();
    for (const Node slope : model.derivatives(rates, variable)) {
      if (slope != no_node) quantities[{Output::Kind::slope, state->first, by}] = slope;
      ++state;
    }
  }
  return quantities;
}

}  // namespace

void Findings::operator+=(const Findings& other) {
  compared += other.compared;
  sharp += other.sharp;
  differences.append_range(other.differences);
}

Audit::Audit(Source source, std::vector<Point> points, const Precision& precision)
    : source_(std::move(source)),
      points_(std::move(points)),
      precision_(precision),
      model_(importers::read_model(source_)),
      nodes_(quantities_of(model_)) {
  for (const Point& point : points_) {
    const std::vector<Enclosure> all = enclose(model_, point, precision);
    for (const auto& [output, node] : nodes_) truths_[output].push_back(all[node]);
  }
}

Findings Audit::of_kernels(const std::string& device, bool is_swept) const {
  Findings findings = of(run_compiled(source_, {device, precision_, is_swept}, points_));
  for (std::string& line : findings.differences)
    line = fmt::format("{}, {}, {}: {}", device, precision_.name, is_swept ? "swept" : "folded", line);
  return findings;
}

Findings Audit::of(const CompiledValues& compiled) const {
  Findings findings;
  for (size_t column = 0; column < compiled.outputs.size(); ++column)
    findings += compare(compiled.outputs[column], [&](size_t point) { return compiled.rows[point][column]; });
  // An entry that the kernel's Jacobian lacks is 0.
  const std::set<Output> given(compiled.outputs.begin(), compiled.outputs.end());
  for (const auto& [output, truths] : truths_)
    if (output.kind == Output::Kind::slope && !given.contains(output) &&
        given.contains({Output::Kind::rate, output.name}))
      findings += compare(output, [](size_t) { return 0.0; });
  return findings;
}

Findings Audit::compare(const Output& output, const std::function<double(size_t)>& value_at) const {
  const bool is_slope = output.kind == Output::Kind::slope;
  const Output whole = is_slope ? Output{Output::Kind::rate, output.name} : output;
  // Index reduction adds variables that the text does not have.
  if (whole.kind == Output::Kind::rate && !truths_.contains(whole)) return {};
  Findings findings;
  for (size_t i = 0; i < points_.size() && findings.differences.empty(); ++i) {
    const Enclosure truth =
        is_slope && !truths_.contains(output) ? Enclosure{0, 0, 0} : truths_.at(output)[i];
    if (!truth.is_bounded() || !std::isfinite(truth.value) || !truths_.at(whole)[i].is_bounded()) continue;
    ++findings.compared;
    findings.sharp += truth.high - truth.low <= std::sqrt(precision_.epsilon) * std::abs(truth.value);
    if (!truth.admits(value_at(i)))
      findings.differences.push_back(fmt::format("{} is {}, not {:.17g} (from {:.17g} to {:.17g}), at {}",
                                                 label_of(output), value_at(i), truth.value, truth.low,
                                                 truth.high, what_matters(points_[i], nodes_.at(whole))));
  }
  return findings;
}

Point Audit::what_matters(const Point& point, Node root) const {
  Point part;
  for (const Node node : model_.needed_for({root}))
    if (const auto given = point.find(model_.operations()[node].name); given != point.end())
      part.insert(*given);
  return part;
}

}  // namespace odec::oracle
