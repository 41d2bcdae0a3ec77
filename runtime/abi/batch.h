// The kernels that every model shares: they fill the columns that a solve reads, and reduce what it writes.
// They take no runs from the queue. Group g handles the items [g*grab, (g + 1)*grab) below `launch.runs`.
#pragma once

#include <cstdint>

#include "runtime/abi/kernel.h"

namespace odec::abi {

inline constexpr int batch_cpu_lanes = 8;

// Item i is the run first_run + i*step. Its value, a double, goes to out[i].
struct ExpandArguments {
  Launch launch;
  Address out;
  std::int64_t first_run;
  std::int64_t step;
};

// A run lies at the index (run / period) % count of an axis.
struct AxisArguments : ExpandArguments {
  double per_period;  // 1/period
  double count;
  double per_count;
};

struct LinspaceArguments : AxisArguments {
  double first;
  double spacing;
  double last;
};

// The value is coarse[index >> shift] * fine[index % 2^shift]. Each entry is a pair of doubles whose sum has
// more digits than one, so that the product rounds as the true value would.
struct GeomspaceArguments : AxisArguments {
  Address coarse;
  Address fine;
  std::int64_t shift;
};

struct LookupArguments : AxisArguments {
  Address values;
  std::int64_t stride;
  std::int64_t is_float;
};

inline constexpr int sobol_bits = 52;

// The value is offset + scale*z, where z is uniform in (0, 1) or standard normal, and then its exponential if
// asked for, kept within [low, high].
struct SampleArguments : ExpandArguments {
  std::int64_t seed;
  std::int64_t dimension;
  Address directions;       // int64[sobol_bits] for a Sobol sequence; 0 for independent draws
  std::int64_t index_bits;  // how many of them the batch needs
  std::int64_t is_normal;
  std::int64_t is_exponentiated;
  double offset;
  double scale;
  double low;
  double high;
  // For a correlated draw: double[dimension + 1], the weights of all dimensions' normal deviates in its own.
  // `directions` then has those of every dimension, one after the other.
  Address weights;
};

// A cell is one row of an output: a value for each run. Its tally is a row of int64, to which kernels only
// add (or take the maximum), so that it comes out the same however the runs are divided. Runs that failed,
// and NaN, are left out.
namespace tally {

// A double with the biased exponent e and the 53-bit mantissa m is m*2^e in units of 2^unit_exponent. Sums of
// these integers and of their squares are kept exactly, as digits that may exceed the base.
inline constexpr int unit_exponent = -1075;
inline constexpr int digit_bits = 28;
inline constexpr int sum_digits = 78;
inline constexpr int square_digits = 2 * sum_digits;
// The digits cannot overflow within this many runs.
inline constexpr std::int64_t run_limit = std::int64_t{1} << 34;

// Between its sorted edges and at each of them lies one bin: 2k is just below edge k, and 2k + 1 at it. The
// last edge is infinity.
inline constexpr int edges = 1280;

// Offsets in a tally. The extremes are bits that order as signed integers, and start at the lowest one.
inline constexpr int highest = 0;
inline constexpr int not_lowest = 1;
inline constexpr int count = 2;
inline constexpr int sum = 3;
inline constexpr int squares = sum + sum_digits;
inline constexpr int bins = squares + square_digits;
inline constexpr int end = bins + 2 * edges;

// Each turn of a group takes this many runs of one cell for each of its lanes.
inline constexpr int runs_per_lane = 256;

}  // namespace tally

// There are cells*segments*lanes items.
struct TallyArguments {
  Launch launch;
  Address values;  // Real[cell][run]
  std::int64_t stride;
  std::int64_t runs;
  std::int64_t segments;
  Address status;
  Address tallies;
  std::int64_t tally_size;  // tally::bins, or tally::end with edges
  Address edges;            // double[cell][tally::edges], or 0
};

struct RankedRun {
  double value;
  std::int64_t run;
};

// Lists, in any order, the runs that did not fail and whose value is below the threshold, if that is a
// number.
struct SelectArguments {
  Launch launch;
  Address values;  // Real[run]
  Address status;
  double threshold;
  Address count;  // int32, zeroed
  Address candidates;
};

// Item i copies the column of the run chosen[i] to column i.
struct GatherArguments {
  Launch launch;
  Address chosen;  // RankedRun[item]
  Address from;
  Address to;
  std::int64_t from_stride;
  std::int64_t to_stride;
  std::int64_t rows;
  std::int64_t element_bytes;  // 1, 4 or 8
};

}  // namespace odec::abi
