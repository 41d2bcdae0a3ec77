#include "compiler/symbolic/tape.h"

#include <algorithm>

#include "compiler/symbolic/arrays.h"
#include "compiler/symbolic/traverse.h"

namespace odec::symbolic {

Tape::Tape(std::span<const Expr> expressions) {
  const std::vector<Expr> roots = write_out_arrays(expressions);
  const auto place_of = [&](Expr node) { return places_.at(node); };
  for (const Expr node : post_order(roots)) {
    Step step{info(node.op()).evaluate, places_[node] = values_.size()};
    values_.push_back(node.constant().value_or(0));
    std::ranges::transform(node.operands(), step.operands.begin(), place_of);
    if (step.evaluate) steps_.push_back(step);
  }
  std::ranges::transform(roots, std::back_inserter(roots_), place_of);
}

void Tape::set(Expr symbol, double value) {
  if (const auto found = places_.find(symbol); found != places_.end()) values_[found->second] = value;
}

std::vector<double> Tape::run() {
  for (const auto& [evaluate, result, operands] : steps_)
    values_[result] = evaluate({values_[operands[0]], values_[operands[1]], values_[operands[2]]});
  std::vector<double> results(roots_.size());
  std::ranges::transform(roots_, results.begin(), [&](size_t place) { return values_[place]; });
  return results;
}

}  // namespace odec::symbolic
