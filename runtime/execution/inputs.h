#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "runtime/abi/batch.h"
#include "runtime/execution/chunk_plan.h"

namespace odec {

// What the solve kernel reads, on one device. What all chunks share goes up once, its small parts in one
// block; the values that vary are made on the device for each chunk.
class DeviceInputs {
 public:
  // `varied` is where those values go. The addresses of the inputs are written to `arguments`.
  DeviceInputs(const Job& job, DeviceContext& context, Stream& stream, const Array& varied,
               abi::SolveArguments& arguments);

  void fill(const Chunk& chunk);

 private:
  // An address, or else an offset into the block, which does not exist yet while it is laid out.
  struct Place {
    abi::Address address = 0;
    std::int64_t offset = 0;
  };
  // The lookup tables behind one varied value or one time table; it may use only the first, or neither.
  struct Tables {
    Place first, second;
    int shift = 0;
  };

  template <class T>
  Place add(std::span<const T> values);
  // Like `add`, but large arrays are not copied into the block. They must last as long as the job.
  template <class T>
  Place lend(std::span<const T> values);
  Tables add_tables(const Varied& varied);
  abi::Address address(Place place) const {
    return place.address != 0 ? place.address : address_of(block_.get()) + place.offset;
  }
  bool is_copied(const Varied& varied) const;
  void point_time_tables_at(const Chunk& chunk);
  void expand(const Varied& varied, const Tables& tables, const abi::ExpandArguments& runs);

  const Job& job_;
  DeviceContext& context_;
  Stream& stream_;
  Array varied_;
  std::vector<std::byte> image_;
  Allocation block_;
  Allocation carried_;  // a chunk's part of Job::carried
  std::vector<Tables> tables_;
  std::vector<Tables> time_table_parts_;
  Place time_tables_;
};

}  // namespace odec
