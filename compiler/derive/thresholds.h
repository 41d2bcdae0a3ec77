// The comparisons and roundings in a problem's formulas, sorted by the surface on which they jump.
#pragma once

#include <map>

#include "compiler/symbolic/expr.h"

namespace odec::derive {

// A node that jumps where its argument passes 0, or for a rounding, a whole number.
struct Threshold {
  symbolic::Expr node;
  symbolic::Expr argument;
  bool is_rounding = false;
  double orientation = 1;  // of the argument, against that of its surface

  // What the node would be if the argument of its surface were `position`.
  symbolic::Expr value_at(symbolic::Expr position) const;
  // The same, but constant between its jumps.
  symbolic::Expr side_at(symbolic::Expr position) const;
};

// Leaves out those that only steer a blend.
std::vector<Threshold> find_thresholds(std::span<const symbolic::Expr> roots);

// Thresholds share a surface if their arguments are provably multiples of one another.
class ThresholdGroups {
 public:
  // Adds it to the group of its surface, and returns that group's number. Where there is none it starts one
  // if it `may_start`.
  std::optional<size_t> add(Threshold threshold, bool may_start);
  // The first of each group gives the surface its argument.
  const std::vector<std::vector<Threshold>>& groups() const { return groups_; }

 private:
  std::vector<std::vector<Threshold>> groups_;
  symbolic::ExprMap<size_t> group_of_node_;
  std::multimap<std::uint64_t, std::pair<size_t, double>> by_symbols_;  // groups, and their sample values
};

}  // namespace odec::derive
