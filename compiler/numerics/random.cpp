#include "compiler/numerics/random.h"

namespace odec::numerics {
namespace {

// Highest power first.
struct Rational {
  std::array<double, 8> numerator, denominator;

  Real operator()(Real x) const { return horner(numerator, x) / horner(denominator, x); }

  static Real horner(const std::array<double, 8>& coefficients, Real x) {
    Real sum = real_like(x, coefficients[0]);
    for (size_t i = 1; i < coefficients.size(); ++i) sum = fma(sum, x, coefficients[i]);
    return sum;
  }
};

// Wichura's algorithm AS 241 (1988), good to about 1e-16.
constexpr Rational centre{
    {2509.0809287301226727, 33430.575583588128105, 67265.770927008700853, 45921.953931549871457,
     13731.693765509461125, 1971.5909503065514427, 133.14166789178437745, 3.387132872796366608},
    {5226.495278852854561, 28729.085735721942674, 39307.89580009271061, 21213.794301586595867,
     5394.1960214247511077, 687.1870074920579083, 42.313330701600911252, 1}};
constexpr Rational near_tail{
    {7.7454501427834140764e-4, 0.0227238449892691845833, 0.24178072517745061177, 1.27045825245236838258,
     3.64784832476320460504, 5.7694972214606914055, 4.6303378461565452959, 1.42343711074968357734},
    {1.05075007164441684324e-9, 5.475938084995344946e-4, 0.0151986665636164571966, 0.14810397642748007459,
     0.68976733498510000455, 1.6763848301838038494, 2.05319162663775882187, 1}};
constexpr Rational far_tail{
    {2.01033439929228813265e-7, 2.71155556874348757815e-5, 0.0012426609473880784386, 0.026532189526576123093,
     0.29656057182850489123, 1.7848265399172913358, 5.4637849111641143699, 6.6579046435011037772},
    {2.04426310338993978564e-15, 1.4215117583164458887e-7, 1.8463183175100546818e-5, 7.868691311456132591e-4,
     0.0148753612908506148525, 0.13692988092273580531, 0.59983220655588793769, 1}};

}  // namespace

std::array<Int, 2> philox(Int key, Int counter_low, Int counter_high) {
  const auto low = [](Int pair) { return to_int(Type::i32, pair); };
  const auto high = [&](Int pair) { return low(pair >> 32); };
  const auto widen = [](Int word) { return to_i64(word) & std::int64_t{0xffffffff}; };
  std::array word{low(counter_low), high(counter_low), low(counter_high), high(counter_high)};
  std::array keys{low(key), high(key)};
  for (int round = 0; round < 10; ++round) {
    const Int a = widen(word[0]) * std::int64_t{0xD2511F53}, b = widen(word[2]) * std::int64_t{0xCD9E8D57};
    word = {high(b) ^ word[1] ^ keys[0], low(b), high(a) ^ word[3] ^ keys[1], low(a)};
    keys = {keys[0] + static_cast<std::int32_t>(0x9E3779B9), keys[1] + static_cast<std::int32_t>(0xBB67AE85)};
  }
  return {widen(word[0]) | (widen(word[1]) << 32), widen(word[2]) | (widen(word[3]) << 32)};
}

Real patternless(Type type, Int i) { return to_real(type, ((i + 1) * 40503 & 1023) - 512) * (1.0 / 512); }

Real open_unit_interval(Int bits) {
  const Real one_to_two = from_bits(bits | std::int64_t{0x3ff0000000000000});
  return one_to_two - (1 - 0x1p-53);
}

Real normal_quantile(Real p) {
  const Real q = p - 0.5;
  const Real r = sqrt(-math(Op::log, min(p, 1 - p)));
  const Real tail = select(r <= 5, near_tail(r - 1.6), far_tail(r - 5));
  return select(abs(q) <= 0.425, q * centre(0.180625 - q * q), select(q < 0, -tail, tail));
}

}  // namespace odec::numerics
