#include "runtime/job/sequences.h"

#include <fmt/format.h>

#include <bit>
#include <charconv>
#include <cmath>
#include <sstream>

#include "compiler/support/embedded.h"
#include "compiler/support/errors.h"
#include "runtime/abi/batch.h"
#include "runtime/options/message.h"
#include "runtime/platform/host.h"

namespace odec {

std::span<const EmbeddedFile> sobol_files();

namespace {

// The decimal that was typed, to more digits than a double has, so that geomspace(0.001, 1, 4) holds 0.01.
ExtendedFloat as_typed(double value) {
  const std::string text = fmt::to_string(value);
  ExtendedFloat precise = value;
  std::from_chars(text.data(), text.data() + text.size(), precise);
  return precise;
}

struct Geometric {
  explicit Geometric(const Sequence& sequence)
      : first(as_typed(sequence.values[0])),
        ratio(as_typed(sequence.values[1]) / first),
        intervals(std::max<std::int64_t>(sequence.count - 1, 1)) {}

  ExtendedFloat growth(std::int64_t index) const { return std::exp(log_ratio * (index / intervals)); }

  ExtendedFloat first, ratio, intervals, log_ratio = std::log(ratio);
};

void append_pair(std::vector<double>& table, ExtendedFloat value) {
  table.push_back(static_cast<double>(value));
  table.push_back(static_cast<double>(value - table.back()));
}

}  // namespace

double linspace_spacing(const Sequence& sequence) {
  return (sequence.values[1] - sequence.values[0]) /
         static_cast<double>(std::max<std::int64_t>(sequence.count - 1, 1));
}

GeomspaceFactors geomspace_factors(const Sequence& sequence) {
  const Geometric series(sequence);
  GeomspaceFactors factors{.shift = std::bit_width<std::uint64_t>(sequence.count - 1) / 2};
  const std::int64_t block = std::int64_t{1} << factors.shift;
  for (std::int64_t i = 0; i < block; ++i) append_pair(factors.fine, series.growth(i));
  for (std::int64_t i = 0; i < sequence.count; i += block)
    append_pair(factors.coarse, series.first * series.growth(i));
  return factors;
}

std::vector<double> values_of(const Sequence& sequence) {
  if (sequence.kind == Sequence::Kind::list) return sequence.values;
  std::vector<double> values(sequence.count, sequence.values[1]);
  const Geometric series(sequence);
  for (std::int64_t i = 1; i + 1 < sequence.count; ++i)
    values[i] = sequence.kind == Sequence::Kind::linspace
                    ? static_cast<double>(i) * linspace_spacing(sequence) + sequence.values[0]
                    : static_cast<double>(series.first * series.growth(i));
  values[0] = sequence.values[0];
  return values;
}

std::vector<std::int64_t> sobol_directions(int dimension) {
  std::vector<std::int64_t> m(abi::sobol_bits, 1);
  if (dimension > 0) {
    std::istringstream table{std::string(sobol_files()[0].content)};
    std::string line;
    for (int found = 0; found < dimension; found += !line.starts_with('#'))
      if (!std::getline(table, line))
        throw option_error("--sobol can draw at most {} values for a run", found + 1);
    std::istringstream numbers(line);
    unsigned polynomial = 0;
    numbers >> polynomial;
    const int degree = std::bit_width(polynomial) - 1;
    for (int i = 0; i < degree; ++i) numbers >> m[i];
    for (int i = degree; i < abi::sobol_bits; ++i) {
      m[i] = m[i - degree];
      for (int k = 1; k <= degree; ++k)
        if ((polynomial >> (degree - k) & 1) != 0) m[i] ^= m[i - k] << k;
    }
  }
  for (int i = 0; i < abi::sobol_bits; ++i) m[i] <<= abi::sobol_bits - 1 - i;
  return m;
}

}  // namespace odec
