#include "runtime/execution/statistics.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "runtime/abi/batch.h"
#include "runtime/job/result_metadata.h"
#include "runtime/results/arrays.h"

namespace odec {
namespace {

namespace tally = abi::tally;
__extension__ using Wide = __int128;

// Leaves all digits but the last in [0, base).
template <class Digit>
void carry(std::span<Digit> digits) {
  for (std::size_t i = 0; i + 1 < digits.size(); ++i) {
    digits[i + 1] += digits[i] >> tally::digit_bits;
    digits[i] &= (1 << tally::digit_bits) - 1;
  }
}

template <class Digit, std::size_t size>
ExtendedFloat value_of(std::array<Digit, size> digits) {
  carry<Digit>(digits);
  ExtendedFloat value = 0;
  for (std::size_t i = size; i-- > 0;)
    value = value * (1 << tally::digit_bits) + static_cast<ExtendedFloat>(digits[i]);
  return value;
}

double from_key(std::int64_t key) {
  return std::bit_cast<double>(key < 0 ? key ^ std::numeric_limits<std::int64_t>::max() : key);
}

class CellStatistics {
 public:
  CellStatistics(const std::int64_t* words, std::span<double> pilot, bool has_bins)
      : words_(words),
        pilot_(pilot),
        has_bins_(has_bins),
        count_(words[tally::count]),
        min_(from_key(~words[tally::not_lowest])),
        max_(from_key(words[tally::highest])) {}

  double rank_error = 0;

  double value(const Statistic& statistic) {
    if (count_ == 0 && statistic.kind != Statistic::Kind::count) return NAN;
    const bool finite = std::isfinite(min_) && std::isfinite(max_);
    switch (statistic.kind) {
      case Statistic::Kind::count: return static_cast<double>(count_);
      case Statistic::Kind::min: return min_;
      case Statistic::Kind::max: return max_;
      case Statistic::Kind::mean: return finite ? per_run(value_of(sum())) : min_ + max_;
      case Statistic::Kind::std: return finite ? per_run(std::sqrt(scaled_variance())) : NAN;
      case Statistic::Kind::quantile: break;
    }
    const double position = statistic.level * static_cast<double>(count_ - 1), below = std::floor(position);
    const auto rank = static_cast<std::int64_t>(below);
    if (has_bins_)
      return position == below ? at_rank(rank)
                               : std::lerp(at_rank(rank), at_rank(rank + 1), position - below);
    std::ranges::nth_element(pilot_, pilot_.begin() + rank);
    return position == below
               ? pilot_[rank]
               : std::lerp(pilot_[rank], std::ranges::min(pilot_.subspan(rank + 1)), position - below);
  }

 private:
  std::array<std::int64_t, tally::sum_digits> sum() const {
    std::array<std::int64_t, tally::sum_digits> digits{};
    std::copy_n(words_ + tally::sum, digits.size(), digits.begin());
    return digits;
  }

  double per_run(ExtendedFloat total) const {
    return static_cast<double>(std::ldexp(total / count_, tally::unit_exponent));
  }

  // n*sum(x^2) - sum(x)^2, in integers, so that nothing cancels.
  ExtendedFloat scaled_variance() const {
    const auto digits = sum();
    std::array<Wide, tally::square_digits> terms{};
    for (int i = 0; i < tally::square_digits; ++i) terms[i] = Wide{count_} * words_[tally::squares + i];
    int first = 0, end = tally::sum_digits;
    while (first < end && digits[first] == 0) ++first;
    while (first < end && digits[end - 1] == 0) --end;
    for (int i = first; i < end; ++i)
      for (int j = first; j < end; ++j) terms[i + j] -= Wide{digits[i]} * digits[j];
    return value_of(terms);
  }

  // Between two edges, the values are taken to be evenly spaced.
  double at_rank(std::int64_t rank) {
    if (rank == 0 || rank == count_ - 1) return rank == 0 ? min_ : max_;
    const std::int64_t* bins = words_ + tally::bins;
    int bin = 0;
    for (; rank >= bins[bin]; ++bin) rank -= bins[bin];
    const int edge = bin / 2;
    if (bin % 2 == 1) return pilot_[edge];
    rank_error = std::max(rank_error, static_cast<double>(bins[bin]) / static_cast<double>(count_));
    const double low = edge == 0 ? min_ : std::max(pilot_[edge - 1], min_),
                 high = std::min(pilot_[edge], max_);
    if (!std::isfinite(high - low)) return std::isfinite(low) ? low : high;
    return std::lerp(low, high, static_cast<double>(rank + 1) / static_cast<double>(bins[bin] + 1));
  }

  const std::int64_t* words_;
  std::span<double> pilot_;
  bool has_bins_;
  std::int64_t count_;
  double min_, max_;
};

bool has_quantiles(const Job& job) {
  return std::ranges::contains(job.options.reduce, Statistic::Kind::quantile, &Statistic::kind);
}

}  // namespace

Cells::Cells(const Job& job)
    : of_final_(job.rows() == 0 && job.arguments.windows == 0),
      has_bins_(has_quantiles(job) && job.batch.runs > pilot_runs),
      leading_((of_final_ ? job.solved.final : job.solved.summaries).rows()),
      series_(job.solved.series.shape[1]),
      rows_(job.rows()),
      pilot_size_(has_bins_            ? tally::edges
                  : has_quantiles(job) ? job.batch.runs
                                       : 0) {}

std::vector<const Array*> Cells::arrays(const RunArrays& arrays, const Chunk& chunk) const {
  if (chunk.first_row > 0) return {&arrays.series};
  return {of_final_ ? &arrays.final : &arrays.summaries, &arrays.series};
}

std::int64_t Cells::tally_size() const { return has_bins_ ? tally::end : tally::bins; }

double Cells::bytes_each() const { return 8.0 * static_cast<double>(tally_size() + pilot_size_); }

void complete_edges(std::span<double> edges) {
  std::ranges::sort(edges);
  const auto first = std::ranges::upper_bound(edges, -INFINITY),
             last = std::ranges::lower_bound(edges, INFINITY);
  if (last - first < 2) return;
  // Past the pilot's extremes, edges follow at distances that double every eighth, from a part of the tail's
  // width.
  const std::int64_t tail = std::min<std::int64_t>(16, last - first - 1);
  const double low = *first, high = last[-1], low_width = first[tail] - low,
               high_width = high - last[-1 - tail];
  constexpr int on_each_side = (tally::edges - pilot_runs - 1) / 2;
  const auto lower = last + on_each_side, end = lower + on_each_side;
  for (int k = 1; k <= on_each_side; ++k) {
    const double distance = (std::exp2(k / 8.0) - 1) / 2;
    last[k - 1] = high + distance * high_width;
    end[-k] = low - distance * low_width;
  }
  std::rotate(first, lower, end);
}

std::vector<std::int64_t> empty_tallies(std::int64_t cells, std::int64_t tally_size) {
  std::vector<std::int64_t> words(cells * tally_size);
  for (std::int64_t at = 0; at < std::ssize(words); at += tally_size)
    words[at + tally::highest] = words[at + tally::not_lowest] = std::numeric_limits<std::int64_t>::min();
  return words;
}

void add_tallies(std::span<std::int64_t> totals, std::span<const std::int64_t> more,
                 std::int64_t tally_size) {
  for (std::int64_t at = 0; at < std::ssize(more); at += tally_size) {
    for (std::int64_t i = at; i < at + tally_size; ++i)
      totals[i] = i < at + tally::count ? std::max(totals[i], more[i]) : totals[i] + more[i];
    carry(totals.subspan(at + tally::sum, tally::sum_digits));
    carry(totals.subspan(at + tally::squares, tally::square_digits));
  }
}

void set_statistics(Result& result, const Job& job, std::span<const std::int64_t> tallies,
                    std::span<double> pilot) {
  const Cells cells(job);
  const std::vector<Statistic>& statistics = job.options.reduce;
  for (const Statistic& statistic : statistics) result.names.statistics.push_back(statistic.name);
  result.reduced = make_array(Type::f64, {cells.count(), std::ssize(statistics)});
  result.reduced_times = make_array(Type::f64, {cells.count()});
  const auto add_row = [&](const std::string& name, double time, std::int64_t index) {
    const std::int64_t row = std::ssize(result.names.reduced);
    result.names.reduced.push_back(name);
    elements<double>(result.reduced_times)[row] = time;
    CellStatistics cell(&tallies[index * cells.tally_size()],
                        pilot.subspan(index * cells.pilot_size(), cells.pilot_size()), cells.has_bins());
    for (std::size_t i = 0; i < statistics.size(); ++i)
      elements<double>(result.reduced, row)[i] = cell.value(statistics[i]);
    result.quantile_rank_error = std::max(result.quantile_rank_error, cell.rank_error);
  };

  const Names& names = result.names;
  for (std::int64_t i = 0; i < std::ssize(names.series); ++i)
    for (std::int64_t row = 0; row < job.rows(); ++row)
      add_row(names.series[i], result.times.at(0, row), cells.before_row(row) + i);
  const std::vector<std::string>& leading = names.summaries.empty() ? names.final : names.summaries;
  for (std::int64_t i = 0; i < std::ssize(leading); ++i)
    for (std::int64_t window = 0; window < cells.before_row(0) / std::ssize(leading); ++window)
      add_row(leading[i], window_end(job, window), window * std::ssize(leading) + i);
}

}  // namespace odec
