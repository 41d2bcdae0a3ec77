// A long sum over j within a loop over i, whose terms are of the form Σ a(i)·w(i, j)·b(j) with numbers for w.
// All its instances together are products of matrices with the vectors b, and need no expression for each
// pair. Differences of states have that form, and so have their sines and cosines.
#pragma once

#include "compiler/model/loop_body.h"

namespace odec::model {

class SeparableSum {
 public:
  // Shorter sums are written out.
  static constexpr size_t least_terms = 101;

  // Nothing unless the body has that form.
  static std::optional<SeparableSum> of(LoopBody body);

  // For these values of the outer indices; null if that instance has to be written out.
  Expr at(std::span<const double> outer);

 private:
  struct Term {
    Expr outer;
    Expr weight;
    Expr source;
  };
  using Terms = std::optional<std::vector<Term>>;

  // The rows that a formula for the weights has given so far.
  struct Tabulated {
    std::shared_ptr<symbolic::Matrix> matrix;
    std::vector<double> latest_outer;  // the indices of `latest`
    std::vector<double> latest;
    bool is_latest_stored = false;
  };

  explicit SeparableSum(LoopBody body) : body_(std::move(body)) {}

  Terms separate(Expr e) const;
  Terms product(const Terms& left, const Terms& right) const;
  Terms only_if(Expr condition, Terms terms) const;
  Terms wave(Expr e) const;
  // The dimension of a matrix that runs along the inner index, if the weight is an element of one.
  std::optional<size_t> dimension_along_inner(Expr weight) const;
  bool prepare(const Term& term);
  Expr weighted_sum(size_t number, std::span<const double> outer);

  LoopBody body_;
  std::vector<Term> terms_;
  std::vector<std::variant<Expr, Multiplicand>> sources_;  // of each term; their sum where it has no weights
  ExprMap<Tabulated> tabulated_;
};

}  // namespace odec::model
