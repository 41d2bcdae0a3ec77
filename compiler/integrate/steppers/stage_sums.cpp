#include "compiler/integrate/steppers/stage_sums.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

namespace odec::integrate {
namespace {

// What the order conditions make 0 comes out as the rounding of weights that are up to some hundreds.
double cleaned(double weight) { return std::abs(weight) < 1e-13 ? 0 : weight; }

}  // namespace

StageSums::StageSums(const Method& method, const RightHandSide& rhs)
    : method_(method),
      stage_rows_(method.a),
      factors_(rhs.factors()),
      positions_(rhs.positions()),
      velocities_(rhs.velocities()) {
  stage_rows_.push_back(method.b);
}

Vec StageSums::plain_sum(const Vec* y, Real h, const Weights& weights, std::span<const Vec> slopes) const {
  if (factors_.empty()) return combine(y, h, weights, slopes);
  std::map<double, Vec> by_factor;
  for (const double factor : factors_)
    if (!by_factor.contains(factor)) by_factor[factor] = combine(y, factor * h, weights, slopes);
  return slopes.front().map([&](Int i) { return by_factor.at(factors_[*i.constant()])[i]; });
}

Weights StageSums::of_accelerations(const Weights& weights) const {
  Weights product(weights.empty() ? 0 : weights.size() - 1);
  for (size_t stage = 0; stage < weights.size(); ++stage)
    for (size_t j = 0; j < stage_rows_[stage].size(); ++j)
      product[j] += weights[stage] * stage_rows_[stage][j];
  std::ranges::transform(product, product.begin(), cleaned);
  return product;
}

std::vector<Vec> StageSums::accelerations(std::span<const Vec> slopes) const {
  std::vector<Vec> chosen;
  for (const Vec& slope : slopes) chosen.push_back(slope.only(velocities_));
  return chosen;
}

Vec StageSums::sum(const Vec& y, bool from_y, Real h, const Weights& weights,
                   std::span<const Vec> slopes) const {
  Vec plain = plain_sum(from_y ? &y : nullptr, h, weights, slopes);
  if (positions_.empty()) return plain;

  const double total = cleaned(std::ranges::fold_left(weights, 0.0, std::plus()));
  const double share = total == 0 ? 1 : total;
  const Vec velocity = y.only(velocities_);
  const Vec mean_velocity = combine(total == 0 ? nullptr : &velocity, h * (1 / share),
                                    of_accelerations(weights), accelerations(slopes));
  const Real time = h * share;
  return plain.map([&](Int i) {
    const size_t place = std::ranges::find(positions_, *i.constant()) - positions_.begin();
    if (place == positions_.size()) return plain[i];
    return from_y ? fma(time, mean_velocity[place], y[i]) : time * mean_velocity[place];
  });
}

void StageSums::start_later_sums(std::span<const Vec> slopes) const {
  // With two sums for each acceleration, there would be no fewer of them than of slopes.
  if (!positions_.empty()) return;
  Matrix rows(stage_rows_.begin() + std::ssize(slopes), stage_rows_.end());
  for (const Weights& error : {method_.error, method_.coarse_error})
    if (!error.empty()) rows.push_back(error);
  combine_ahead(rows, slopes);
}

std::vector<size_t> StageSums::kept_slopes(size_t size) const {
  std::vector<size_t> kept;
  for (size_t i = 0; i < size; ++i)
    if (!std::ranges::binary_search(positions_, i)) kept.push_back(i);
  return kept;
}

std::vector<StageSums::SlopeSource> StageSums::sources(size_t size) const {
  const std::vector<size_t> kept = kept_slopes(size);
  std::vector<SlopeSource> result(size);
  for (size_t place = 0; place < kept.size(); ++place) result[kept[place]] = {place};
  for (size_t k = 0; k < positions_.size(); ++k)
    result[positions_[k]] = {result[velocities_[k]].place, velocities_[k]};
  return result;
}

Vec StageSums::stage_value(const Vec& y, Real h, const StoredStages& stored, const Vec& latest,
                           Int stage) const {
  Matrix squared;
  for (const Weights& row : method_.a) squared.push_back(of_accelerations(row));
  const StageWeights plain(y.builder(), y.type(), method_.a, method_.c.size()),
      of_positions(y.builder(), y.type(), squared, method_.c.size());
  const Real of_latest = plain(stage, stage - 1);
  std::vector<Real> once(latest.size()), twice(latest.size());
  stored.sum_twice(
      stage - 1, [&](Int j) { return std::array{plain(stage, j), of_positions(stage, j)}; },
      [&](size_t i) { return std::array{of_latest * latest[i], real_like(h, 0)}; },
      [&](size_t i, StoredStages::Pair sums) { std::tie(once[i], twice[i]) = std::pair(sums[0], sums[1]); });
  const Real share = ConstantTable<Real>(y.builder(), y.type(), method_.c)[stage];
  const std::vector<SlopeSource> from = sources(y.size());
  return y.map([&](Int i) {
    const auto& [place, velocity] = from[*i.constant()];
    return fma(h, velocity ? fma(h, twice[place], share * y[*velocity]) : once[place], y[i]);
  });
}

std::vector<Vec> StageSums::whole_slopes(const Vec& y, Real h, const StoredStages& stored) const {
  std::vector<Vec> slopes;
  for (size_t stage = 0; stage < method_.c.size(); ++stage)
    slopes.emplace_back(y.builder(), y.type(), y.size(),
                        [=, &row = method_.a[stage], from = sources(y.size())](Int i) {
                          const auto& [place, velocity] = from[*i.constant()];
                          if (!velocity) return stored[stage][place];
                          Real sum = real_like(h, 0);
                          for (size_t j = 0; j < row.size(); ++j)
                            if (row[j] != 0) sum = fma(row[j], stored[j][place], sum);
                          return fma(h, sum, y[*velocity]);
                        });
  return slopes;
}

}  // namespace odec::integrate
