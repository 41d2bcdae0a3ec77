#include "runtime/device/trace.h"

#include <nvtx3/nvToolsExt.h>

namespace odec {

TraceRange::TraceRange(const char* name) { nvtxRangePushA(name); }

TraceRange::~TraceRange() { nvtxRangePop(); }

}  // namespace odec
