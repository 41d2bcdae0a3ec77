#include "compiler/derive/thresholds.h"

#include <cmath>
#include <ranges>

#include "compiler/symbolic/identity.h"
#include "compiler/symbolic/traverse.h"

namespace odec::derive {
namespace {

using symbolic::Expr;
using symbolic::Op;

std::optional<Threshold> as_threshold(Expr e) {
  switch (e.op()) {
    case Op::less:
    case Op::less_equal: return Threshold{e, e[1] - e[0]};
    case Op::sign: return Threshold{e, e[0]};
    case Op::floor:
    case Op::ceil: return Threshold{e, e[0], true};
    case Op::round: return Threshold{e, e[0] + 0.5, true};
    case Op::modulo: return Threshold{e, e[0] / e[1], true};
    default: return std::nullopt;
  }
}

std::uint64_t hash_of_symbols(const Threshold& threshold) {
  std::uint64_t hash = threshold.is_rounding ? 1 : 0;
  for (const Expr node : post_order(std::span(&threshold.argument, 1)))
    if (node.op() == Op::symbol) hash += node.hash();
  return hash;
}

// The ratio at one point suggests the factor, which has few digits if it was written.
double without_noise(double ratio) {
  constexpr int digits = 10;
  const double scale = std::pow(10, digits - std::ceil(std::log10(std::abs(ratio))));
  return std::round(ratio * scale) / scale;
}

}  // namespace

Expr Threshold::side_at(Expr position) const {
  const Expr own = orientation * position, zero = position.graph().constant(0);
  if (node.is_condition()) return apply(node.op(), zero, own);
  return apply(node.op() == Op::round || node.op() == Op::modulo ? Op::floor : node.op(), own);
}

Expr Threshold::value_at(Expr position) const {
  return node.op() == Op::modulo ? node[0] - node[1] * side_at(position) : side_at(position);
}

std::vector<Threshold> find_thresholds(std::span<const Expr> roots) {
  symbolic::ExprSet reached(roots.begin(), roots.end());
  std::vector<Threshold> found;
  for (size_t i = 0; i < reached.size(); ++i) {
    const Expr node = reached.values()[i];
    for (const Expr operand : node.operands().subspan(node.op() == Op::blend ? 1 : 0))
      reached.insert(operand);
    if (const auto threshold = as_threshold(node)) found.push_back(*threshold);
  }
  return found;
}

std::optional<size_t> ThresholdGroups::add(Threshold threshold, bool may_start) {
  if (const auto known = group_of_node_.find(threshold.node); known != group_of_node_.end())
    return known->second;
  const std::uint64_t hash = hash_of_symbols(threshold);
  const auto [first, last] = by_symbols_.equal_range(hash);
  if (first == last && !may_start) return std::nullopt;
  const double sample = value_at_sample_point(threshold.argument);
  for (const auto& [group, group_sample] : std::ranges::subrange(first, last) | std::views::values) {
    const Expr argument = groups_[group].front().argument;
    const double factor = argument == threshold.argument ? 1 : without_noise(sample / group_sample);
    if (!std::isnormal(factor) || (threshold.is_rounding && factor != 1) ||
        !is_provably_equal(threshold.argument, factor * argument))
      continue;
    threshold.orientation = factor > 0 ? 1 : -1;
    groups_[group].push_back(threshold);
    return group_of_node_[threshold.node] = group;
  }
  if (!may_start) return std::nullopt;
  by_symbols_.emplace(hash, std::pair(groups_.size(), sample));
  groups_.push_back({threshold});
  return group_of_node_[threshold.node] = groups_.size() - 1;
}

}  // namespace odec::derive
