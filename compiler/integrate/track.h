// Expressions along the interpolant of a step.
#pragma once

#include "compiler/integrate/run.h"

namespace odec::integrate {

// The values of expressions on an arc, or those of a derivative by the arc's θ.
class Track {
 public:
  Track(Run& run, std::vector<Expr> expressions, int derivative, int calls);

  // The arc of just the variables that the expressions use. The other members take such an arc.
  Arc focus(const Arc& arc) const { return arc.only(used_); }
  Vec at(const Arc& arc, Real theta) const;
  // How far the fastest sine or cosine in the expressions turns over the arc, at most.
  Real radians(const Arc& arc) const;

 protected:
  // Bounds over a whole arc on expressions of `path_`: all the lower ones, then all the upper ones.
  Formula enclosure(std::span<const Expr> expressions, int calls) const;
  Vec enclose(const Formula& enclosure, const Arc& arc) const;
  std::vector<Expr> by_theta(std::span<const Expr> expressions) const;

  Run& run_;
  std::vector<size_t> used_;
  Expr length_;                          // of the arc
  std::vector<std::vector<Expr>> path_;  // the used variables, then their derivatives by θ
  std::vector<Expr> expressions_;

 private:
  std::optional<Formula> values_;
  std::optional<Formula> phase_speeds_;
};

// A track that also bounds its expressions.
class Range : public Track {
 public:
  Range(Run& run, std::vector<Expr> expressions, int calls)
      : Track(run, std::move(expressions), 0, calls), bounds_(enclosure(expressions_, 2)) {}
  // All the lower bounds over a whole arc, then all the upper ones.
  Vec over(const Arc& arc) const { return enclose(bounds_, arc); }

 private:
  Formula bounds_;
};

// Finds where the first of several expressions changes its mode: its sign, or its floor.
//
// Interval arithmetic shows for each cell of the arc that no mode changes there, or that each expression is
// monotonic, so that the cell's end tells. Other cells are halved. So two crossings within a step are found
// however close they are, until `halvings` are spent.
class ModeWatch : public Track {
 public:
  // The last `floors` of the expressions are watched for their floor.
  ModeWatch(Run& run, std::vector<Expr> expressions, int derivative, size_t floors, int halvings);

  Vec modes_at(const Arc& arc, Real theta) const;

  struct Crossing {
    Bool is_found;
    Real theta;    // the first place past it, else `to`
    Bool is_last;  // no sign changes twice on the arc
  };
  Crossing first_crossing(const Arc& arc, Real from, Real to, const Vec& modes, double precision) const;

 private:
  Real mode_of(Real value, Int i) const;
  Bool keeps_mode(Real value, Real mode, Int i) const;
  Real margin(Real value, Real mode, Int i) const;
  Real locate(const Arc& arc, Real before, Real past, const Vec& modes, const Vec& values_past,
              double precision) const;

  size_t signs_;
  int halvings_;
  Formula bounds_;  // of the expressions and of their slopes
};

}  // namespace odec::integrate
