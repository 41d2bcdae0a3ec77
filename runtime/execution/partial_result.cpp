#include "runtime/execution/partial_result.h"

#include <algorithm>
#include <iterator>
#include <nlohmann/json.hpp>

#include "runtime/execution/statistics.h"
#include "runtime/program/hash.h"

namespace odec {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(WorkRange, begin, end)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Failures, count, by_status, first_run, first_status, first_time,
                                   first_values)

namespace {

using Json = nlohmann::json;

// Long lists go as their bytes, not as a JSON value for each element.
Json packed(const auto& list) {
  const auto* first = reinterpret_cast<const std::uint8_t*>(list.data());
  return Json::binary({first, first + list.size() * sizeof list[0]});
}

template <class List>
List unpacked(const Json& json) {
  const Json::binary_t& bytes = json.get_binary();
  List list(bytes.size() / sizeof(typename List::value_type), 0);
  std::copy_n(bytes.begin(), list.size() * sizeof list[0], reinterpret_cast<std::uint8_t*>(list.data()));
  return list;
}

void add_failures(Failures& total, Failures more) {
  if (more.count == 0) return;
  if (total.count == 0 || more.first_run < total.first_run) std::swap(total, more);
  total.count += more.count;
  for (std::size_t i = 0; i < more.by_status.size(); ++i) total.by_status[i] += more.by_status[i];
}

}  // namespace

void PartialResult::add(PartialResult other, const Job& job) {
  other.done.append_range(done);
  std::ranges::sort(other.done, {}, &WorkRange::begin);
  done.clear();
  for (const WorkRange& range : other.done) {
    ensure(done.empty() || done.back().end <= range.begin, "some runs were counted twice");
    if (!done.empty() && done.back().end == range.begin)
      done.back().end = range.end;
    else
      done.push_back(range);
  }
  chunks += other.chunks;
  runs_by_pass.resize(std::max(runs_by_pass.size(), other.runs_by_pass.size()));
  std::ranges::transform(other.runs_by_pass, runs_by_pass, runs_by_pass.begin(), std::plus());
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

std::int64_t PartialResult::amount_done() const {
  std::int64_t amount = 0;
  for (const WorkRange& range : done) amount += range.end - range.begin;
  return amount;
}

std::vector<WorkRange> PartialResult::left_of(std::int64_t total) const {
  std::vector<WorkRange> left;
  std::int64_t at = 0;
  for (const WorkRange& range : done) {
    if (at < range.begin) left.push_back({at, range.begin});
    at = range.end;
  }
  if (at < total) left.push_back({at, total});
  return left;
}

std::string PartialResult::to_bytes() const {
  Json json{{"done", done},
            {"chunks", chunks},
            {"runs_by_pass", runs_by_pass},
            {"most_events", most_events},
            {"failures", failures},
            {"tallies", packed(tallies)},
            {"best", Json::array()}};
  for (const KeptRun& kept : best) json["best"].push_back({kept.value, kept.run, packed(kept.column)});
  std::string bytes;
  Json::to_cbor(json, bytes);
  return bytes += hash(bytes);
}

std::optional<PartialResult> PartialResult::from_bytes(std::string_view bytes) try {
  const std::string_view cbor = bytes.substr(0, bytes.size() - std::min(bytes.size(), hash_length));
  if (!bytes.ends_with(hash(cbor))) return std::nullopt;
  const Json json = Json::from_cbor(cbor);
  PartialResult partial{json.at("done"),         json.at("chunks"),
                        json.at("runs_by_pass"), json.at("most_events"),
                        json.at("failures"),     unpacked<decltype(tallies)>(json.at("tallies"))};
  for (const Json& kept : json.at("best"))
    partial.best.push_back({kept.at(0), kept.at(1), unpacked<std::string>(kept.at(2))});
  return partial;
} catch (const Json::exception&) {
  return std::nullopt;
}

}  // namespace odec
