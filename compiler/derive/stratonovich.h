#pragma once

#include "compiler/derive/problem.h"

namespace odec::derive {

// Rewrites the rates so that they mean the same with these noises read in Itô's sense, which is what the
// steppers solve. For dy = f dt + Σⱼ gⱼ ∘ dWⱼ, the drift gains ½ Σⱼ (∂gⱼ/∂y) gⱼ.
void convert_to_ito(Problem& problem, std::span<const model::Noise> noises);

}  // namespace odec::derive
