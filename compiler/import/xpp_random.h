// XPPAUT's ran(a) and normal(mean, sd). What they mean depends on when XPPAUT evaluates the formula.
#pragma once

#include <functional>
#include <random>

#include "compiler/import/xpp_settings.h"

namespace odec::importers::xpp {

// Uniform in [0, 1), or normal with the mean 0 and the variance 1.
enum class Distribution { uniform, normal };

// Rewrites each call in terms of the standard number that `standard` gives for it. Throws SourceError.
void replace_random_calls(Expression& e,
                          const std::function<Expression(Distribution, const Span&)>& standard);

// The numbers that XPPAUT draws once, as it reads a file. They are the same on every machine.
class LoadTimeRandom {
 public:
  explicit LoadTimeRandom(double seed = 0);

  double draw(Distribution distribution);
  Expression fixed(Expression formula);

 private:
  std::mt19937_64 engine_;
};

// In a flag's assignments, each firing draws anew.
void draw_at_firing(Expression& e, syntax::Event& event);

// Any calls that are left in the file become states, which an event draws anew after each `dt`.
void draw_at_each_step(syntax::File& file, const Options& options);

}  // namespace odec::importers::xpp
