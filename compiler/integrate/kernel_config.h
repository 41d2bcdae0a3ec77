#pragma once

#include <optional>
#include <set>

#include "compiler/integrate/leg.h"
#include "compiler/integrate/method.h"
#include "compiler/kernel/ir.h"
#include "runtime/abi/features.h"
#include "runtime/abi/kernel.h"

namespace odec::integrate {

enum class Controller { i, pi, pid, predictive };
inline constexpr std::string_view controller_names[] = {"i", "pi", "pid", "predictive"};

// Reverse mode cannot slide, so its passes have one mark for that and for all else that they cannot do.
inline constexpr abi::Status left_to_forward_mode = abi::Status::sliding;

struct KernelConfig {
  Method method;
  Controller controller = Controller::predictive;
  kernel::Type real = kernel::Type::f64;
  std::set<abi::Feature> features;
  double step_cost = 0;  // roughly the arithmetic operations in a step
  kernel::Layout layout;
  bool is_brief = false;  // the job should take less time than optimising its code would
  // See abi::Pass.
  std::optional<abi::Status> takes;  // it solves only the runs with this mark
  std::set<abi::Status> marks;       // those that it may end a run with
  Leg leg;

  bool has(abi::Feature feature) const { return features.contains(feature); }
  bool may_fix_steps() const { return !method.is_adaptive() || has(abi::Feature::step_options); }
};

}  // namespace odec::integrate
