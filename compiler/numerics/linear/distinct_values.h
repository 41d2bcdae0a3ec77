#pragma once

#include <map>

#include "compiler/numerics/vec.h"

namespace odec::numerics {

// Numbered values, in an array that has no literals and nothing twice. Most entries of a Jacobian are
// multiples of others, since a flux leaves one variable and enters another.
class DistinctValues {
 public:
  DistinctValues(Builder& builder, Type type, size_t count) : array_(builder, type, count) {}

  // Of these values, those that differ only by a literal factor will share a place too. Reading one then
  // costs a multiplication.
  void share_multiples(std::span<const Real> values);
  // Whether it would take no place of its own.
  bool is_shared(Real value) const;
  void set(size_t number, Real value);
  // What has been read so far, by its place. A stretch of code that shares one reads each place once.
  using Reads = std::map<size_t, Real>;
  Real get(size_t number, Reads& reads) const;

  // Once all are set. Storage at the top of a kernel keeps its size, which checkpoints have taken by then.
  void trim() const;
  const LocalArray<Real>& array() const { return array_; }

 private:
  struct Multiple {
    double factor;
    std::optional<size_t> place;  // none for a literal
  };

  LocalArray<Real> array_;
  std::map<size_t, Multiple> values_;
  std::map<const Instruction*, size_t> places_;
  std::map<const Instruction*, int> multiples_;  // how many different ones a value has
};

}  // namespace odec::numerics
