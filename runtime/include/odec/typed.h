// What a host stub is made of: a model's names as constants, so that the C++ compiler checks them.
#pragma once

#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "odec/solver.h"

namespace odec {

// A parameter or an initial value. Each function makes an entry for one of the lists in Options.
struct Settable {
  std::string_view name;

  Assignment is(double value) const { return {std::string(name), value}; }
  Sweep over(std::vector<double> values) const {
    return {std::string(name), {Sequence::Kind::list, std::move(values)}};
  }
  Sweep linspace(double first, double last, std::int64_t count) const {
    return {std::string(name), {Sequence::Kind::linspace, {first, last}, count}};
  }
  Sweep geomspace(double first, double last, std::int64_t count) const {
    return {std::string(name), {Sequence::Kind::geomspace, {first, last}, count}};
  }
  Sample drawn(Sample::Kind kind, double a, double b) const { return {std::string(name), kind, a, b}; }
  Column per_run(std::span<const double> values) const {
    return {std::string(name), values.data(), std::ssize(values)};
  }
};

// One of a result's outputs.
template <class Real, Array RunArrays::* array, std::vector<std::string> Names::* list>
struct Output {
  std::string_view name;
  std::int64_t index;

  // Its value in every run, at one row of the series or in one window. It lasts as long as the result.
  std::span<const Real> of(const Result& result, std::int64_t row = 0) const {
    const std::vector<std::string>& names = result.names.*list;
    const Array& values = result.*array;
    if (index >= std::ssize(names) || names[index] != name || size_of(values.type) != sizeof(Real) ||
        values.gpu)
      throw std::out_of_range("this result does not hold `" + std::string(name) + "` in host memory");
    const std::int64_t at = row * std::ssize(names) + index;
    if (row < 0 || at >= values.rows())
      throw std::out_of_range("the result has no row " + std::to_string(row));
    return {reinterpret_cast<const Real*>(values.address(at, 0)), static_cast<std::size_t>(values.columns())};
  }
};

template <class Real>
using Final = Output<Real, &RunArrays::final, &Names::final>;
template <class Real>
using Series = Output<Real, &RunArrays::series, &Names::series>;
template <class Real>
using Summary = Output<Real, &RunArrays::summaries, &Names::summaries>;

}  // namespace odec
