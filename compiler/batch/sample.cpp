// Random and quasi-random draws. Each is a function of the seed, the dimension and the run alone.
#include "compiler/batch/kernels.h"
#include "compiler/numerics/random.h"
#include "runtime/abi/batch.h"

namespace odec::batch {
namespace {

using namespace kernel;
using namespace numerics;
using abi::SampleArguments;

// The negative counters are for these draws, and the others for a model's noise.
Int random_bits(Arguments<SampleArguments> in, Int run) {
  return philox(in[&SampleArguments::seed], run, -1 - in[&SampleArguments::dimension])[0] >>
         (64 - abi::sobol_bits);
}

// A random digital shift keeps the points as evenly spread, and makes each of them uniformly distributed.
Int sobol_bits(Arguments<SampleArguments> in, Int run) {
  Var bits(random_bits(in, int64(in.builder(), 0)));
  const Int gray = run ^ (run >> 1);
  for_(int32(in.builder(), 0), to_int(Type::i32, in[&SampleArguments::index_bits]), [&](Int bit) {
    bits =
        bits ^ (in.pointer<Int>(&SampleArguments::directions, Type::i64)[bit] & -((gray >> to_i64(bit)) & 1));
  });
  return bits;
}

void sample(Builder& builder, Arguments<SampleArguments> in) {
  expand(builder, [&](Int run) {
    Var bits(int64(builder, 0));
    if_(
        in[&SampleArguments::directions] == 0, [&] { bits = random_bits(in, run); },
        [&] { bits = sobol_bits(in, run); });
    Var value(open_unit_interval(bits));
    if_(in[&SampleArguments::is_normal] != 0, [&] { value = normal_quantile(value); });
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
