#pragma once

#include <ankerl/unordered_dense.h>

#include <functional>
#include <map>

#include "compiler/kernel/ir.h"

namespace odec::kernel {

// Records a kernel. Constant folding, value numbering and loop-invariant code motion happen as instructions
// are added. Kernels are written with the types of values.h, control.h and memory.h, which call this.
class Builder {
 public:
  Builder(std::string name, size_t argument_bytes, const Layout& layout = {});
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  const Layout& layout() const { return kernel_.layout; }

  Instruction* add(Instruction instruction);
  Instruction* table(Type type, std::vector<double> entries);
  Instruction* constant(Type type, double value);
  Instruction* integer(Type type, std::int64_t value);

  // The variables and arrays of the present region so far.
  std::vector<Instruction*> declared() const;

  // Adds what `record` does to `region`. What a loop's body computes from outside values goes before the
  // loop.
  void fill(Region& region, const std::function<void()>& record, bool is_loop = false);

  // The storage that `record` declares in the present region.
  std::vector<Instruction*> declared_by(const std::function<void()>& record);

  // The kernel, verified, pruned and sunk.
  Kernel finish() &&;

 private:
  struct RegionScope {
    Region* region;
    bool is_loop = false;
    std::vector<Instruction*> values;  // its part of `values_`
  };
  // Of what an instruction computes. It serves as the hash and as the test of equality.
  struct ByValue {
    using is_avalanching = void;
    std::uint64_t operator()(const Instruction* instruction) const;
    bool operator()(const Instruction* a, const Instruction* b) const;
  };

  bool is_loop_invariant(const Instruction& instruction) const;
  Instruction* fold(const Instruction& instruction);
  Instruction* fold_constants(const Instruction& instruction);

  Kernel kernel_;
  ankerl::unordered_dense::set<Instruction*, ByValue, ByValue> values_;  // the pure ones that are in scope
  std::map<std::pair<Type, std::vector<double>>, Instruction*> tables_;
  std::vector<RegionScope> scopes_;
};

}  // namespace odec::kernel
