#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runtime/job/job.h"

namespace odec {

// Work is numbered slice by slice, and within a slice by run.
struct WorkRange {
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

struct KeptRun {
  double value = 0;
  std::int64_t run = 0;
  std::string column;  // its element of every row of every array
};

// What some finished work has contributed, beside the arrays. Those of disjoint work add up to the same sum
// in any order, which is what makes chunks, devices, processes and resuming invisible in a result.
struct PartialResult {
  std::vector<WorkRange> done;  // ascending
  std::int64_t chunks = 0;
  std::vector<std::int64_t> runs_by_pass;  // how many each of the manifest's passes has taken
  std::int64_t most_events = 0;            // of a run, where they are logged
  Failures failures;
  std::vector<std::int64_t> tallies;  // empty, or for all cells
  std::vector<KeptRun> best;          // the best first

  void add(PartialResult other, const Job& job);
  std::int64_t amount_done() const;
  std::vector<WorkRange> left_of(std::int64_t total) const;

  // A checkpoint: CBOR, and then its hash.
  std::string to_bytes() const;
  // Nothing if the bytes are damaged; that work is then done again.
  static std::optional<PartialResult> from_bytes(std::string_view bytes);
};

}  // namespace odec
