// Random and quasi-random draws. Each is a function of the seed, the dimension and the run alone.
#include <numbers>

#include "compiler/batch/kernels.h"
#include "compiler/numerics/random.h"
#include "runtime/abi/batch.h"

namespace odec::batch {
namespace {

using namespace kernel;
using namespace numerics;
using abi::SampleArguments;

// The negative counters are for these draws, and the others for a model's noise.
Int random_bits(Arguments<SampleArguments> in, Int run, Int dimension) {
  return philox(in[&SampleArguments::seed], run, -1 - dimension)[0] >> (64 - abi::sobol_bits);
}

// A random digital shift keeps the points as evenly spread, and makes each of them uniformly distributed.
Int sobol_bits(Arguments<SampleArguments> in, Int run, Int dimension, Pointer<Int> directions) {
  Var bits(random_bits(in, int64(in.builder(), 0), dimension));
  const Int gray = run ^ (run >> 1);
  for_(int32(in.builder(), 0), to_int(Type::i32, in[&SampleArguments::index_bits]),
       [&](Int bit) { bits = bits ^ (directions[bit] & -((gray >> to_i64(bit)) & 1)); });
  return bits;
}

// `place` is that of the dimension's directions.
Real uniform_deviate(Arguments<SampleArguments> in, Int run, Int dimension, Int place) {
  const Pointer<Int> directions = in.pointer<Int>(&SampleArguments::directions, Type::i64);
  Var bits(int64(in.builder(), 0));
  if_(
      directions.is_null(), [&] { bits = random_bits(in, run, dimension); },
      [&] { bits = sobol_bits(in, run, dimension, directions + place * abi::sobol_bits); });
  return open_unit_interval(bits);
}

// A Gaussian copula: the deviates are correlated while they are normal.
Real correlated_deviate(Arguments<SampleArguments> in, Int run) {
  const Pointer<Real> weights = in.pointer<Real>(&SampleArguments::weights, Type::f64);
  Var sum(real(in.builder(), Type::f64, 0));
  for_(int32(in.builder(), 0), to_int(Type::i32, in[&SampleArguments::dimension]) + 1, [&](Int i) {
    if_(weights[i] != 0,
        [&] { sum = fma(weights[i], normal_quantile(uniform_deviate(in, run, to_i64(i), i)), sum); });
  });
  return select(in[&SampleArguments::is_normal] != 0, sum,
                0.5 * math(Op::erfc, sum * (-1 / std::numbers::sqrt2)));
}

void sample(Builder& builder, Arguments<SampleArguments> in) {
  expand(builder, [&](Int run) {
    Var value(real(builder, Type::f64, 0));
    const auto draw_alone = [&] {
      value = uniform_deviate(in, run, in[&SampleArguments::dimension], int32(builder, 0));
      if_(in[&SampleArguments::is_normal] != 0, [&] { value = normal_quantile(value); });
    };
    if_(in[&SampleArguments::weights] == 0, draw_alone, [&] { value = correlated_deviate(in, run); });
    value = fma(value, in[&SampleArguments::scale], in[&SampleArguments::offset]);
    if_(in[&SampleArguments::is_exponentiated] != 0, [&] { value = math(Op::exp, value); });
    return min(max(value, in[&SampleArguments::low]), in[&SampleArguments::high]);
  });
}

}  // namespace

std::vector<Kernel> sample_kernels() {
  std::vector<Kernel> kernels;
  kernels.push_back(record<SampleArguments>("odec_sample", sample));
  return kernels;
}

}  // namespace odec::batch
