#pragma once

#include <cmath>

#include "compiler/integrate/run.h"

namespace odec::integrate {

// A run's rows of an abi::TimeTable. It is made where it is used, and holds nothing between uses.
class TimeTableView {
 public:
  TimeTableView(const Run& run, int place, size_t width) : width_(width) {
    static_assert(sizeof(abi::TimeTable) == 3 * sizeof(std::int64_t));
    const Pointer<Int> fields =
        run.arguments.pointer<Int>(&SolveArguments::time_tables, Type::i64) + run.integer(3 * place);
    rows_ = {fields[0], Type::f64};
    const Pointer<Int> ranges{fields[1], Type::i32};
    const Int pair = 2 * fields[2] * to_i64(run.index);
    begin = ranges[pair];
    end = ranges[pair + 1];
  }

  Real cell(Int row, Int column) const { return (rows_ + column)[to_i64(row) * width_]; }
  Real cell(Int row, int column) const { return cell(row, int32(row.builder(), column)); }
  // Infinity from `end` on.
  Real time(Int row) const {
    Var<Real> time(real(row.builder(), Type::f64, INFINITY));
    if_(row < end, [&] { time = cell(row, 0); });
    return time;
  }

  Int begin;
  Int end;

 private:
  size_t width_;
  Pointer<Real> rows_{};
};

}  // namespace odec::integrate
