#include "compiler/integrate/steppers/normal_generator.h"

#include <utility>

#include "compiler/numerics/random.h"

namespace odec::integrate {
namespace {

constexpr size_t per_block = 4;

// Box and Muller's pair of standard normal numbers, from the two halves of an i64.
std::array<Real, 2> normal_pair(Type type, Int bits) {
  const auto uniform = [&](Int half) {
    return fma(to_real(type, to_int(Type::i32, half) >> 1), 0x1p-31, 0x1p-32);
  };
  const Real radius = sqrt(-2 * math(Op::log, uniform(bits))), half_turns = 2 * uniform(bits >> 32);
  return {radius * math(Op::cospi, half_turns), radius * math(Op::sinpi, half_turns)};
}

}  // namespace

NormalGenerator::NormalGenerator(Run& run, size_t per_step)
    : run_(run),
      per_step_(per_step),
      log_steps_in_round_(per_step == 1   ? 2
                          : per_step == 2 ? 1
                                          : 0),
      kept_(run.builder, run.config.real, per_block),
      kept_round_(run.integer(-1)) {}

void NormalGenerator::generate(Int round, const LocalArray<Real>& normals) const {
  const Int run = run_.number_in_batch();
  const auto fill = [&](Int block) {
    Int place = block * per_block;
    for (const Int bits :
         philox(run_.arguments[&SolveArguments::seed], run, (to_i64(round) << 32) + to_i64(block)))
      for (const Real normal : normal_pair(run_.config.real, bits))
        normals.set(std::exchange(place, place + 1), normal);
  };
  const size_t blocks = normals.size() / per_block;
  run_.builder.layout().is_rolled(per_step_) ? for_(run_.builder, blocks, fill)
                                             : each(run_.builder, blocks, fill);
}

Vec NormalGenerator::draw(Int step) {
  if (log_steps_in_round_ == 0) {
    const LocalArray<Real> normals(run_.builder, run_.config.real,
                                   (per_step_ + per_block - 1) / per_block * per_block);
    generate(step, normals);
    return Vec(normals).slice(0, per_step_);
  }
  const Int round = step >> log_steps_in_round_, turn = step - (round << log_steps_in_round_);
  if_(round != kept_round_, [&] { generate(round, kept_); });
  kept_round_ = round;
  return numerics::generate(run_.builder, run_.config.real, per_step_, [&](Int i) {
    Real chosen = kept_[i];
    for (int later = 1; later < 1 << log_steps_in_round_; ++later)
      chosen = select(turn == later, kept_[i + later * per_step_], chosen);
    return chosen;
  });
}

}  // namespace odec::integrate
