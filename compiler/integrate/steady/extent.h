#pragma once

#include "compiler/integrate/run.h"

namespace odec::integrate {

// The least and the greatest value that each variable has had.
class Extent {
 public:
  explicit Extent(const Run& run) : low_(run.new_vector()), high_(run.new_vector()) {}

  void reset(const Vec& y) const {
    low_.set(y);
    high_.set(y);
  }
  void include(const Vec& y) const {
    low_.set(y.map([&](Int i) { return min(low(i), y[i]); }));
    high_.set(y.map([&](Int i) { return max(high(i), y[i]); }));
  }
  void assign(const Extent& other) const {
    low_.set(other.low_.get());
    high_.set(other.high_.get());
  }

  Real low(Int i) const { return low_.elements()[i]; }
  Real high(Int i) const { return high_.elements()[i]; }
  Real width(Int i) const { return high(i) - low(i); }
  Real magnitude(Int i) const { return max(-low(i), high(i)); }

 private:
  VecVar low_;
  VecVar high_;
};

}  // namespace odec::integrate
