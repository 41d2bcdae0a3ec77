// The values along the axes of a grid.
#include "compiler/batch/kernels.h"
#include "runtime/abi/batch.h"

namespace odec::batch {
namespace {

using namespace kernel;

// Divides in doubles, which is far cheaper than in 64-bit integers. Below 2^50, half a unit keeps each
// quotient further from a whole number than its rounding error.
Real index_on_axis(Int run) {
  using abi::AxisArguments;
  const Arguments<AxisArguments> in(run.builder());
  const Real periods = floor((to_real(Type::f64, run) + 0.5) * in[&AxisArguments::per_period]);
  return fma(-in[&AxisArguments::count], floor((periods + 0.5) * in[&AxisArguments::per_count]), periods);
}

using Linspace = abi::LinspaceArguments;

// With the same roundings as NumPy.
void linspace(Builder& builder, Arguments<Linspace> in) {
  expand(builder, [&](Int run) {
    const Real index = index_on_axis(run);
    const Real last_index = Arguments<abi::AxisArguments>(builder)[&abi::AxisArguments::count] - 1;
    return select(index == last_index, in[&Linspace::last],
                  index * in[&Linspace::spacing] + in[&Linspace::first]);
  });
}

using Geomspace = abi::GeomspaceArguments;

void geomspace(Builder& builder, Arguments<Geomspace> in) {
  expand(builder, [&](Int run) {
    const Int index = to_int(Type::i64, index_on_axis(run)), shift = in[&Geomspace::shift];
    const Int i = index >> shift, j = index - (i << shift);
    const auto coarse = in.pointer<Real>(&Geomspace::coarse, Type::f64),
               fine = in.pointer<Real>(&Geomspace::fine, Type::f64);
    const Real a = coarse[2 * i], b = fine[2 * j];
    return fma(a, b, fma(a, fine[2 * j + 1], coarse[2 * i + 1] * b));
  });
}

using Lookup = abi::LookupArguments;

void lookup(Builder& builder, Arguments<Lookup> in) {
  expand(builder, [&](Int run) {
    const Int at = to_int(Type::i64, index_on_axis(run)) * in[&Lookup::stride];
    Var value(real(builder, Type::f64, 0));
    if_(
        in[&Lookup::is_float] != 0, [&] { value = to_f64(in.pointer<Real>(&Lookup::values, Type::f32)[at]); },
        [&] { value = in.pointer<Real>(&Lookup::values, Type::f64)[at]; });
    return value.get();
  });
}

}  // namespace

std::vector<Kernel> sweep_kernels() {
  std::vector<Kernel> kernels;
  kernels.push_back(record<Linspace>("odec_linspace", linspace));
  kernels.push_back(record<Geomspace>("odec_geomspace", geomspace));
  kernels.push_back(record<Lookup>("odec_lookup", lookup));
  return kernels;
}

}  // namespace odec::batch
