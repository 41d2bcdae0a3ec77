#include "compiler/symbolic/identity.h"

#include <gtest/gtest.h>

namespace odec::symbolic {
namespace {

class Identities : public testing::Test {
 protected:
  Graph graph;
  const Expr x = graph.symbol("x"), y = graph.symbol("y");
};

TEST_F(Identities, HoldBetweenSpellingsOfOneRationalFunction) {
  EXPECT_TRUE(is_provably_equal(0.1 * (x + 30), 0.1 * x + 3));
  EXPECT_TRUE(is_provably_equal(1 / x + 1 / y, (x + y) / (y * x)));
  EXPECT_TRUE(is_provably_equal(apply(Op::power, x - y, graph.constant(2)), x * x - 2 * x * y + y * y));
  EXPECT_TRUE(is_provably_equal(apply(Op::exp, x) * (y - y), graph.constant(0)));
}

TEST_F(Identities, DoNotFollowFromSmallValues) {
  const Expr tiny = apply(Op::exp, -3000 / x);
  EXPECT_FALSE(is_provably_equal(tiny, graph.constant(0)));
  EXPECT_FALSE(is_provably_equal(12 * tiny, 140 * tiny));
  EXPECT_FALSE(is_provably_equal(x + 1e-30 * y, x));
  EXPECT_FALSE(is_provably_equal(1e-200 * (1e-200 * x), 2e-200 * (1e-200 * x)));
  EXPECT_FALSE(is_provably_equal((1 + 1e-13) * x, x));
}

TEST_F(Identities, AssumeNoSign) {
  EXPECT_FALSE(is_provably_equal(apply(Op::sqrt, x * x), x));
  EXPECT_FALSE(is_provably_equal(apply(Op::abs, x), x));
}

}  // namespace
}  // namespace odec::symbolic
