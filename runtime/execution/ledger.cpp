#include "runtime/execution/ledger.h"

#include <algorithm>
#include <cstring>
#include <iterator>
#include <tuple>

#include "runtime/execution/statistics.h"
#include "runtime/program/hash.h"

namespace odec {
namespace {

// Passes the plain bytes of a value to `transfer`, which writes or overwrites them.
template <class T>
void visit_bytes(T& value, const auto& transfer) {
  using Plain = std::remove_const_t<T>;
  const auto each = [&](auto&... members) { (visit_bytes(members, transfer), ...); };
  if constexpr (std::is_trivially_copyable_v<Plain>) {
    transfer(&value, sizeof value);
  } else if constexpr (std::is_same_v<Plain, Ledger>) {
    each(value.done, value.chunks, value.stiff_runs, value.most_events, value.failures, value.tallies,
         value.best);
  } else if constexpr (std::is_same_v<Plain, Failures>) {
    each(value.count, value.by_status, value.first_run, value.first_status, value.first_time,
         value.first_values);
  } else if constexpr (std::is_same_v<Plain, KeptRun>) {
    each(value.value, value.run, value.column);
  } else {
    std::size_t size = value.size();
    each(size);
    if constexpr (!std::is_const_v<T>) value.resize(size);
    for (auto& element : value) each(element);
  }
}

void add_failures(Failures& total, Failures more) {
  if (more.count == 0) return;
  if (total.count == 0 || more.first_run < total.first_run) std::swap(total, more);
  total.count += more.count;
  for (std::size_t i = 0; i < more.by_status.size(); ++i) total.by_status[i] += more.by_status[i];
}

}  // namespace

void Ledger::add(Ledger other, const Job& job) {
  other.done.insert(other.done.end(), done.begin(), done.end());
  std::ranges::sort(other.done, {}, &Range::begin);
  done.clear();
  for (const Range& range : other.done) {
    ensure(done.empty() || done.back().end <= range.begin, "some runs were counted twice");
    if (!done.empty() && done.back().end == range.begin)
      done.back().end = range.end;
    else
      done.push_back(range);
  }
  chunks += other.chunks;
  stiff_runs += other.stiff_runs;
  most_events = std::max(most_events, other.most_events);
  add_failures(failures, std::move(other.failures));

  if (tallies.empty())
    tallies = std::move(other.tallies);
  else
    add_tallies(tallies, other.tallies, Cells(job).tally_size());

  const auto middle =
      best.insert(best.end(), std::move_iterator(other.best.begin()), std::move_iterator(other.best.end()));
  std::ranges::inplace_merge(best, middle, {},
                             [](const KeptRun& kept) { return std::pair(kept.value, kept.run); });
  best.resize(std::min(std::ssize(best), job.options.keep_best.value_or(0)));
}

std::int64_t Ledger::amount_done() const {
  std::int64_t amount = 0;
  for (const Range& range : done) amount += range.end - range.begin;
  return amount;
}

std::vector<Range> Ledger::left_of(std::int64_t total) const {
  std::vector<Range> left;
  std::int64_t at = 0;
  for (const Range& range : done) {
    if (at < range.begin) left.push_back({at, range.begin});
    at = range.end;
  }
  if (at < total) left.push_back({at, total});
  return left;
}

std::string Ledger::to_bytes() const {
  std::string bytes;
  visit_bytes(
      *this, [&](const void* data, std::size_t size) { bytes.append(static_cast<const char*>(data), size); });
  bytes += hash(bytes);
  return bytes;
}

std::optional<Ledger> Ledger::from_bytes(std::string_view bytes) {
  if (bytes.size() < hash_length || !bytes.ends_with(hash(bytes.substr(0, bytes.size() - hash_length))))
    return std::nullopt;
  Ledger ledger;
  visit_bytes(ledger, [&](void* data, std::size_t size) {
    std::memcpy(data, bytes.data(), size);
    bytes.remove_prefix(size);
  });
  return ledger;
}

}  // namespace odec
