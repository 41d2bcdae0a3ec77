#pragma once

#include <deque>

#include "compiler/integrate/stepper.h"

namespace odec::integrate {

struct QuadratureRule {
  std::vector<double> nodes;  // on [0, 1]
  std::vector<double> weights;
};

// A rule's sum for each name, from the factors of the adjoint's integrands. All nodes are taken at once, so
// that a name costs an operation or two for each.
class QuadratureSums {
 public:
  QuadratureSums(Run& run, QuadratureRule rule);

  // `factors` has their values at each node.
  void add_to(const VecVar& gradient, const TimeStep& step, std::span<const Vec> factors) const;

  // The names of a matrix, row after row, with the integrands sign·uᵢ·vⱼ.
  struct OuterProduct {
    size_t first_name;
    double sign;
    std::vector<size_t> rows;  // the places of the u among the factors
    std::vector<size_t> columns;

    size_t end() const { return first_name + rows.size() * columns.size(); }
  };

 private:
  // For the names outside those products.
  struct Part {
    std::vector<double> names;
    Formula sums;
  };
  void make_parts(Run& run, std::span<const double> names);
  void add_product(const OuterProduct& product, const VecVar& gradient, Real length,
                   std::span<const Vec> factors) const;

  QuadratureRule rule_;
  std::vector<OuterProduct> products_;
  std::deque<Part> parts_;
};

}  // namespace odec::integrate
