#include "runtime/job/correlation.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

namespace odec {
namespace {

// What rounding may leave of a pivot that is 0, as it is for a correlation of 1.
constexpr double rounding = 1e-12;

using Pairs = std::map<std::pair<std::size_t, std::size_t>, double>;  // the later dimension first

Pairs given_pairs(const Options& options, const SettableNames& names, std::span<const int> drawn) {
  const auto dimension_of = [&](const std::string& name) -> std::size_t {
    const SettableNames::Match match = names.require(flag_name("correlate"), name);
    const auto found = std::ranges::find(drawn, match[0]);
    if (match.size() > 1 || found == drawn.end())
      throw option_error("--correlate: `{}` is not one value that --sample draws", name);
    return found - drawn.begin();
  };
  Pairs pairs;
  for (const auto& [first, second, value] : options.correlate) {
    const std::size_t a = dimension_of(first), b = dimension_of(second);
    if (a == b || std::isnan(value) || std::abs(value) > 1)
      throw option_error("--correlate {},{}: it takes two different names, and a value from -1 to 1", first,
                         second);
    if (!pairs.emplace(std::pair(std::max(a, b), std::min(a, b)), value).second)
      throw option_error("--correlate {},{} is given twice", first, second);
  }
  return pairs;
}

}  // namespace

std::vector<std::vector<double>> correlation_weights(const Options& options, const SettableNames& names,
                                                     std::span<const int> drawn) {
  std::vector<std::vector<double>> rows(drawn.size());
  for (const auto& [pair, value] : given_pairs(options, names, drawn)) {
    rows[pair.first].resize(pair.first + 1);
    rows[pair.first][pair.second] = value;
  }
  for (std::size_t i = 0; i < rows.size(); ++i) {
    std::vector<double>& row = rows[i];
    if (row.empty()) continue;
    bool is_possible = true;
    for (std::size_t j = 0; j < i; ++j) {
      if (rows[j].empty()) continue;
      const double rest = row[j] - std::inner_product(rows[j].begin(), rows[j].end() - 1, row.begin(), 0.0);
      is_possible = is_possible && (rows[j][j] > 0 || std::abs(rest) <= rounding);
      row[j] = rows[j][j] > 0 ? rest / rows[j][j] : 0;
    }
    const double own = 1 - std::inner_product(row.begin(), row.end() - 1, row.begin(), 0.0);
    if (!is_possible || own < -rounding)
      throw option_error(
          "--correlate: no values can have these correlations with `{}`; their matrix, with 0 for the pairs "
          "that are not given, must be positive semidefinite",
          names.name_of(drawn[i]));
    row[i] = own > rounding ? std::sqrt(own) : 0;
  }
  return rows;
}

}  // namespace odec
