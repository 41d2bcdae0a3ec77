#include "runtime/execution/transfer.h"

#include "runtime/results/arrays.h"

namespace odec {

Copy copy_of(const Array& from, const Array& to, std::int64_t to_row, std::int64_t to_column) {
  const std::int64_t size = size_of(from.type);
  return {to.address(to_row, to_column),
          from.data.get(),
          from.columns() * size,
          from.rows(),
          to.stride * size,
          from.stride * size};
}

Array on_host(const Array& array) {
  if (!array.gpu) return array;
  Array copy = make_array(array.type, array.shape);
  const std::unique_ptr<Device> device = open_gpu(*array.gpu);
  const std::unique_ptr<Stream> stream = device->make_stream({});
  stream->copy(copy_of(array, copy, 0, 0));
  while (!stream->wait(std::chrono::seconds(1))) continue;
  return copy;
}

Result on_host(Result result) {
  for (const RunArrayInfo& info : run_arrays) result.*info.array = on_host(result.*info.array);
  result.predictions = on_host(result.predictions);
  return result;
}

}  // namespace odec
