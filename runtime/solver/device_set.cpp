#include "runtime/solver/device_set.h"

#include "runtime/device/trace.h"
#include "runtime/job/request.h"

namespace odec {

void DeviceSet::open(const std::vector<int>& gpus, std::optional<std::int64_t> threads) {
  if (!devices_.empty() && gpus == gpus_ && threads == threads_) return;
  devices_.clear();
  contexts_.clear();
  is_loaded_ = false;
  for (const int number : gpus) contexts_.push_back(std::make_unique<DeviceContext>(open_gpu(number)));
  if (gpus.empty())
    contexts_.push_back(
        std::make_unique<DeviceContext>(open_cpu(static_cast<int>(threads.value_or(available_threads())))));
  for (const auto& context : contexts_) devices_.push_back(&context->device());
  gpus_ = gpus;
  threads_ = threads;
}

bool DeviceSet::provide_program(const ProgramSource& source, const SettableNames& names,
                                const Options& options, const Batch& batch) {
  CodeTarget oldest{devices_[0]->gpu.has_value(), devices_[0]->architecture};
  for (const Device* device : devices_)
    if (oldest.runs(device->architecture)) oldest.architecture = device->architecture;
  ProgramRequest request = make_request(options, batch, names, std::move(oldest));
  request.essentials.variant = source.variant();
  if (!source.is_folder() && !request.essentials.target.gpu)
    request.size = sizer_.size_for(options, batch.runs);
  const bool is_covered =
      request_ && request_->covers(request) && sizer_.serves(request_->size, request.size);
  if (is_covered && is_loaded_ && contexts_[0]->suits(options)) return false;

  const TraceRange range("compile");
  is_loaded_ = false;
  if (!is_covered) {
    // So that two kinds of job in turn do not each compile again.
    if (request_ && !source.is_folder() && request_->essentials == request.essentials)
      request.widen(*request_);
    // Another size of the same program must keep its method, and so its bits.
    if (request_ && request_->covers(request))
      request.rtol = request_->rtol, request.duration = request_->duration;
    program_ = source.get(request);
    request_ = std::move(request);
    slots_.emplace(program_.manifest);
  }
  const auto get_later = [this, &source](const abi::Pass& pass, bool is_long) {
    ProgramRequest later = *request_;
    if (is_long) later.size = abi::JobSize::few;
    return source.get_later(later, pass);
  };
  for (const auto& context : contexts_) context->load(program_, get_later, options);
  is_loaded_ = true;
  return true;
}

}  // namespace odec
