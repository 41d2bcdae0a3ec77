// Statistics across runs, and the choice of the best ones.
#include <array>
#include <cmath>
#include <limits>

#include "compiler/batch/kernels.h"
#include "runtime/abi/batch.h"

namespace odec::batch {
namespace {

using namespace kernel;
namespace tally = abi::tally;
using abi::TallyArguments;

constexpr std::int64_t digit_mask = (1 << tally::digit_bits) - 1;

Bool counts(Int status, Real value) {
  return to_int(Type::i32, status) <= static_cast<int>(abi::Status::stopped) &&
         compare(Op::equal, value, value);
}

// A lane's share of the exact sums. Values of similar size have their digits in the same places, so these
// stay in registers until a value comes that needs others.
class ExactSums {
 public:
  explicit ExactSums(Pointer<Int> cell) : cell_(cell), place_(int64(cell.address.builder(), 0)) {
    for (int i = 0; i < 9; ++i) digits_.emplace_back(int64(cell.address.builder(), 0));
  }

  void add(Real value) {
    const Int bits = bits_of(value), field = (bits >> 52) & 0x7ff;
    const Int fraction = bits & ((std::int64_t{1} << 52) - 1);
    const Int mantissa = select(field == 0, fraction, fraction | (std::int64_t{1} << 52));
    const Int exponent = max(field, 1);
    const Int place = to_i64(to_int(Type::i32, exponent) / tally::digit_bits),
              shift = exponent - place * tally::digit_bits;
    if_(place != place_ && mantissa != 0, [&] {
      flush();
      place_ = place;
    });

    const Int upper = mantissa >> (tally::digit_bits - shift);
    const std::array d{(mantissa << shift) & digit_mask, upper & digit_mask,
                       (upper >> tally::digit_bits) & digit_mask};
    for (int i = 0; i < 3; ++i) digits_[i] = digits_[i] + select(bits < 0, -d[i], d[i]);
    const std::array square{d[0] * d[0],       2 * (d[0] * d[1]), 2 * (d[0] * d[2]) + d[1] * d[1],
                            2 * (d[1] * d[2]), d[2] * d[2],       int64(value.builder(), 0)};
    Int carry = int64(value.builder(), 0);
    for (int i = 0; i < 6; ++i) {
      const Int column = square[i] + carry;
      digits_[3 + i] = digits_[3 + i] + (column & digit_mask);
      carry = column >> tally::digit_bits;
    }
  }

  void flush() {
    for (int i = 0; i < 9; ++i) {
      const Int at = i < 3 ? place_ + (tally::sum + i) : 2 * place_ + (tally::squares + i - 3);
      if_(digits_[i] != 0, [&] { cell_.atomic(Op::add, at, digits_[i]); });
      digits_[i] = 0;
    }
  }

 private:
  Pointer<Int> cell_;
  Var<Int> place_;
  std::vector<Var<Int>> digits_;  // three of the sum, then six of the squares
};

// A lane's share of a cell's histogram. The runs of a sweep fall into one bin after another, so a lane counts
// in a register until a value comes that lies elsewhere.
class Histogram {
 public:
  Histogram(Pointer<Int> bins, Pointer<Real> edges)
      : bins_(bins),
        edges_(edges),
        lower_(real(builder(), Type::f64, NAN)),
        upper_(lower_.get()),
        bin_(int32(builder(), 0)),
        count_(bin_.get()) {}

  void add(Real value) {
    const Bool is_on_edge = (bin_ & 1) != 0;
    if_(!((is_on_edge && value == upper_) || (!is_on_edge && lower_ < value && value < upper_)), [&] {
      flush();
      find(value);
    });
    count_ = count_ + 1;
  }

  void flush() {
    if_(count_ != 0, [&] { bins_.atomic(Op::add, bin_, to_i64(count_)); });
    count_ = 0;
  }

 private:
  Builder& builder() const { return bins_.address.builder(); }

  // The first edges are the same for all lanes, which on a CPU costs far less than looking up one for each.
  void find(Real value) {
    constexpr int block = 32;
    static_assert(tally::edges % block == 0);
    Int below = int32(builder(), 0);
    Real lower = real(builder(), Type::f64, -INFINITY), upper = real(builder(), Type::f64, INFINITY);
    const auto bisect = [&](Real edge, Int edges_up_to_it) {
      const Bool is_above = edge < value;
      below = select(is_above, edges_up_to_it, below);
      lower = select(is_above, edge, lower);
      upper = select(!is_above && edge < upper, edge, upper);
    };
    for (int end = block; end < tally::edges; end += block) bisect(edges_[end - 1], int32(builder(), end));
    for (int step = block / 2; step > 0; step /= 2) bisect(edges_[below + (step - 1)], below + step);
    bin_ = 2 * below + to_int(Type::i32, upper == value);
    lower_ = lower;
    upper_ = upper;
  }

  Pointer<Int> bins_;
  Pointer<Real> edges_;
  Var<Real> lower_, upper_;  // the edges around the bin, or the one before it and its own
  Var<Int> bin_, count_;
};

void tally_segment(Arguments<TallyArguments> in, Type element, Int cell, Int first_run) {
  Builder& builder = in.builder();
  const Pointer<Real> values =
      in.pointer<Real>(&TallyArguments::values, element) + cell * in[&TallyArguments::stride];
  const Pointer<Int> out =
      in.pointer<Int>(&TallyArguments::tallies, Type::i64) + cell * in[&TallyArguments::tally_size];
  const Pointer<Real> edges = in.pointer<Real>(&TallyArguments::edges, Type::f64);
  const Int lowest_key = int64(builder, std::numeric_limits<std::int64_t>::min());
  Var highest(lowest_key), not_lowest(lowest_key), count(int64(builder, 0));
  ExactSums sums(out);
  Histogram histogram(out + int32(builder, tally::bins), edges + cell * tally::edges);

  for_(builder, tally::runs_per_lane, [&](Int turn) {
    const Int run = first_run + turn * lane_count(builder);
    if_(run < to_int(Type::i32, in[&TallyArguments::runs]), [&] {
      const Real value = to_f64(values[run]);
      if_(counts(in.pointer<Int>(&TallyArguments::status, Type::i8)[run], value), [&] {
        const Int bits = bits_of(value);
        const Int key = select(bits < 0, bits ^ std::numeric_limits<std::int64_t>::max(), bits);
        highest = max(highest, key);
        not_lowest = max(not_lowest, key ^ -1);
        count = count + 1;
        sums.add(value);
        if_(!edges.is_null(), [&] { histogram.add(value); });
      });
    });
  });
  if_(count != 0, [&] {
    sums.flush();
    histogram.flush();
    out.atomic(Op::max, int32(builder, tally::highest), highest);
    out.atomic(Op::max, int32(builder, tally::not_lowest), not_lowest);
    out.atomic(Op::add, int32(builder, tally::count), count);
  });
}

Kernel tally_kernel(std::string name, Type element) {
  return record<TallyArguments>(std::move(name), [&](Builder& builder, Arguments<TallyArguments> in) {
    const Int segments = to_int(Type::i32, in[&TallyArguments::segments]), lanes = lane_count(builder);
    for_each_turn(builder, [&](Int first, Int lane) {
      const Int tile = first / lanes;
      tally_segment(in, element, to_i64(tile / segments),
                    tile % segments * lanes * tally::runs_per_lane + lane);
    });
  });
}

Kernel select_kernel(std::string name, Type element) {
  using Select = abi::SelectArguments;
  return record<Select>(std::move(name), [&](Builder& builder, Arguments<Select> in) {
    const Int runs = to_int(Type::i32, Arguments<abi::Launch>(builder)[&abi::Launch::runs]);
    for_each_turn(builder, [&](Int first, Int lane) {
      const Int run = min(first + lane, runs - 1);
      const Real value = to_f64(in.pointer<Real>(&Select::values, element)[run]);
      const Bool chosen = first + lane < runs &&
                          counts(in.pointer<Int>(&Select::status, Type::i8)[run], value) &&
                          !(value >= in[&Select::threshold]);
      const Int count = count_lanes(chosen);
      if_(count != 0, [&] {
        const Int slot = in.pointer<Int>(&Select::count, Type::i32).group_add(count) + lanes_before(chosen);
        if_(chosen, [&] {
          in.pointer<Real>(&Select::candidates, Type::f64).store(2 * to_i64(slot), value);
          in.pointer<Int>(&Select::candidates, Type::i64).store(2 * to_i64(slot) + 1, run);
        });
      });
    });
  });
}

using Gather = abi::GatherArguments;

void gather(Builder& builder, Arguments<Gather> in) {
  for_each_item(builder, [&](Int item) {
    const Int run = in.pointer<Int>(&Gather::chosen, Type::i64)[2 * to_i64(item) + 1];
    for (const Type element : {Type::i8, Type::i32, Type::i64})
      if_(in[&Gather::element_bytes] == size_in_bytes(element), [&] {
        for_(int32(builder, 0), to_int(Type::i32, in[&Gather::rows]), [&](Int row) {
          const Pointer<Int> from =
              in.pointer<Int>(&Gather::from, element) + to_i64(row) * in[&Gather::from_stride];
          (in.pointer<Int>(&Gather::to, element) + to_i64(row) * in[&Gather::to_stride])
              .store(item, from[run]);
        });
      });
  });
}

}  // namespace

std::vector<Kernel> reduce_kernels() {
  std::vector<Kernel> kernels;
  kernels.push_back(tally_kernel("odec_tally_f32", Type::f32));
  kernels.push_back(tally_kernel("odec_tally_f64", Type::f64));
  kernels.push_back(select_kernel("odec_select_f32", Type::f32));
  kernels.push_back(select_kernel("odec_select_f64", Type::f64));
  kernels.push_back(record<Gather>("odec_gather", gather));
  return kernels;
}

}  // namespace odec::batch
