#pragma once

#include "compiler/integrate/events/regimen_table.h"

namespace odec::integrate {

// Feeds the tables of inputs and of doses into the equations. Steps end on each of their times.
class ForcingTables {
 public:
  explicit ForcingTables(Run& run);

  void start();
  // Takes up the inputs' pieces that begin at the present time, and returns when they end.
  Real update_inputs();

  Bool is_dose_due() const {
    if (regimen) return regimen->is_dose_due();
    return has_doses_ ? next_dose_time() <= run_.t() + run_.clock.rounding_at(run_.t())
                      : boolean(run_.builder, false);
  }
  void give_doses();
  Real next_dose_time() const;

  std::optional<RegimenTable> regimen;  // if the problem has one, it takes over the doses

 private:
  Run& run_;
  const derive::ForcingSymbols& symbols_;
  bool has_doses_;
  VecVar knot_;
  VecVar coefficients_;
  VecVar infusions_;
  Var<Int> dose_row_;
};

}  // namespace odec::integrate
