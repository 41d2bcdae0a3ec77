#include "compiler/integrate/observers/spike_watch.h"

#include "compiler/symbolic/powers.h"
#include "compiler/symbolic/traverse.h"

namespace odec::integrate {
namespace {

using Factors = std::vector<Expr>;
constexpr size_t most_factors = 16;

Factors joined(Factors a, const Factors& b) {
  a.insert(a.end(), b.begin(), b.end());
  a.resize(std::min(a.size(), most_factors));
  return a;
}

// Two edges make a spike only together.
Factors multiplied(const Factors& a, const Factors& b) {
  return a.size() == 1 && b.size() == 1 ? Factors{a[0] * b[0]} : joined(a, b);
}

// The polynomial factors are left out: where their terms cancel, bounds on them would be far too wide.
Factors sharp_factors(Expr subject, const ExprSet& varying) {
  ExprMap<Factors> found;
  for (const Expr e : post_order(std::span(&subject, 1))) {
    if (!varying.contains(e)) continue;
    switch (e.op()) {
      case Op::negate: found[e] = found[e[0]]; break;
      case Op::add:
      case Op::subtract: found[e] = joined(found[e[0]], found[e[1]]); break;
      case Op::select: found[e] = joined(found[e[1]], found[e[2]]); break;
      case Op::multiply: found[e] = multiplied(found[e[0]], found[e[1]]); break;
      case Op::divide:
        found[e] = multiplied(found[e[0]], varying.contains(e[1]) ? Factors{1 / e[1]} : Factors{});
        break;
      case Op::power: found[e] = small_integer(e[1]) > 0 ? found[e[0]] : Factors{e}; break;
      case Op::exp:
      case Op::min:
      case Op::max: found[e] = {e}; break;
      default: break;
    }
  }
  return found[subject];
}

}  // namespace

std::optional<SpikeWatch> SpikeWatch::of(Run& run, Expr subject) {
  ExprSet moving{run.problem.time};
  for (const Expr symbol : run.problem.symbols()) moving.insert(symbol);
  Factors factors = sharp_factors(subject, dependents(std::span(&subject, 1), moving));
  if (factors.empty()) return std::nullopt;
  return std::optional<SpikeWatch>(std::in_place, run, std::move(factors));
}

Vec SpikeWatch::heights(const DenseOutput& own) const {
  const Vec bounds = factors_.over(own);
  const size_t count = bounds.size() / 2;
  return generate(bounds.builder(), bounds.type(), count,
                  [&](Int i) { return max(-bounds[i], bounds[i + count]); });
}

Vec SpikeWatch::floors(const DenseOutput& dense) const {
  const Vec overall = heights(factors_.restrict(dense));
  return overall.map([&](Int i) { return select(is_finite(overall[i]), 1e-9 * overall[i], 0); });
}

Bool SpikeWatch::may_hide_spike(const DenseOutput& dense, const Subinterval& piece, double reach,
                                const Vec& floors) const {
  const DenseOutput own = factors_.restrict(dense).part(piece.from, piece.to);
  const auto seen_at = [&](double theta) { return factors_.at(own, real_like(piece.from, theta)); };
  const Vec height = heights(own), left = seen_at(0.5 - reach), middle = seen_at(0.5),
            right = seen_at(0.5 + reach);
  return !all_of(height, [&](Int i) {
    return !(height[i] > fma(4, max(abs(middle[i]), max(abs(left[i]), abs(right[i]))), floors[i]));
  });
}

}  // namespace odec::integrate
