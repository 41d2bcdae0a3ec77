#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "runtime/abi/batch.h"
#include "runtime/execution/plan.h"
#include "runtime/execution/station.h"

namespace odec {

// What the solve kernel reads, on one device. What all chunks share goes up once, in one block; the values
// that vary are made on the device for each chunk.
class DeviceInputs {
 public:
  // `varied` is where those values go. The addresses of the inputs are written to `arguments`.
  DeviceInputs(const Job& job, Station& station, Stream& stream, const Array& varied,
               abi::SolveArguments& arguments);

  void fill(const Chunk& chunk);

 private:
  // Offsets into the block, as far as a source needs them.
  struct Tables {
    std::int64_t first = 0;
    std::int64_t second = 0;
    int shift = 0;
  };

  template <class T>
  std::int64_t add(std::span<const T> values);
  Tables add_tables(const Varied& varied);
  abi::Address address(std::int64_t offset) const { return address_of(block_.get()) + offset; }
  bool is_copied(const Varied& varied) const;
  void point_timelines_at(const Chunk& chunk);
  void expand(const Varied& varied, const Tables& tables, const abi::Expansion& runs);

  const Job& job_;
  Station& station_;
  Stream& stream_;
  Array varied_;
  std::vector<std::byte> image_;
  Block block_;
  std::vector<Tables> tables_;
  std::vector<Tables> timeline_tables_;
  std::int64_t timelines_offset_ = 0;
};

}  // namespace odec
