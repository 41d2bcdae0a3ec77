#include "compiler/symbolic/angles.h"

#include "compiler/symbolic/traverse.h"

namespace odec::symbolic {
namespace {

// Each angle costs a sine and a cosine, and the two directions of a coupling would have shared one call.
constexpr size_t least_calls_per_angle = 6;

struct Difference {
  Expr first;
  Expr second;
};

// Sees through one fixed offset and one fixed factor.
std::optional<Difference> as_difference(Expr e, const ExprSet& varying, int depth = 2) {
  if (e.op() != Op::subtract && e.op() != Op::add && e.op() != Op::multiply) return std::nullopt;
  if (varying.contains(e[0]) && varying.contains(e[1]))
    return e.op() == Op::subtract ? std::optional(Difference{e[0], e[1]}) : std::nullopt;
  const int moving = varying.contains(e[0]) ? 0 : 1;
  if (depth == 0 || (e.op() == Op::subtract && moving == 1)) return std::nullopt;
  const std::optional<Difference> inner = as_difference(e[moving], varying, depth - 1);
  if (!inner) return std::nullopt;
  const Expr fixed = e[1 - moving];
  return Difference{apply(e.op(), inner->first, fixed),
                    e.op() == Op::multiply ? inner->second * fixed : inner->second};
}

}  // namespace

std::vector<Expr> share_angles(std::span<const Expr> roots, const ExprSet& varying,
                               const ExprSet& candidates) {
  ExprMap<Difference> waves;
  ExprSet angles;
  for (const Expr node : candidates) {
    if (node.op() != Op::sin && node.op() != Op::cos) continue;
    if (const std::optional<Difference> difference = as_difference(node[0], varying)) {
      waves[node] = *difference;
      angles.insert({difference->first, difference->second});
    }
  }
  if (waves.size() <= least_calls_per_angle * angles.size()) return {roots.begin(), roots.end()};

  ExprMap<Expr> definitions;
  for (const auto& [wave, difference] : waves) {
    const Expr sin_a = apply(Op::sin, difference.first), cos_a = apply(Op::cos, difference.first);
    const Expr sin_b = apply(Op::sin, difference.second), cos_b = apply(Op::cos, difference.second);
    definitions[wave] = wave.op() == Op::sin ? sin_a * cos_b - cos_a * sin_b : cos_a * cos_b + sin_a * sin_b;
  }
  return expand_definitions(roots, definitions);
}

}  // namespace odec::symbolic
