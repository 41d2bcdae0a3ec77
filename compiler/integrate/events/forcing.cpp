#include "compiler/integrate/events/forcing.h"

#include "compiler/integrate/time_table_view.h"

namespace odec::integrate {
namespace {

TimeTableView doses_of(const Run& run) { return {run, abi::dose_table, 4}; }

// The first row that is later than `time`.
Int first_row_after(const TimeTableView& table, Real time) {
  Var<Int> low(table.begin), high(table.end);
  while_(
      time.builder(), [&] { return low < high; },
      [&] {
        const Int middle = low + ((high - low) >> 1);
        const Bool is_later = table.cell(middle, 0) > time;
        high = select(is_later, middle, high);
        low = select(is_later, low, middle + 1);
      });
  return low;
}

}  // namespace

ForcingTables::ForcingTables(Run& run)
    : run_(run),
      symbols_(run.problem.forcing),
      has_doses_(!symbols_.dosed.empty()),
      knot_(run.discrete(Discrete::knot)),
      coefficients_(run.discrete(Discrete::coefficients)),
      infusions_(run.discrete(Discrete::infusions)),
      dose_row_(run.integer(0)) {
  if (run.problem.regimen.is_used) regimen.emplace(run);
}

void ForcingTables::start() {
  if (regimen) return regimen->start();
  if (!has_doses_) return;
  dose_row_ = doses_of(run_).begin;
  infusions_.fill(run_.number(0));
}

Real ForcingTables::update_inputs() {
  if (!symbols_.knot) return run_.time(INFINITY);
  const TimeTableView table(run_, abi::input_table, 1 + symbols_.coefficients.size());
  Var<Real> next(run_.time(INFINITY));
  knot_.elements().set(0, run_.t());
  coefficients_.fill(run_.number(NAN));
  if_(table.begin < table.end, [&] {
    const Real first = table.cell(table.begin, 0), period = table.cell(table.end - 1, 0) - first;
    const Real now = run_.t() + run_.clock.rounding_at(abs(run_.t()) + abs(first));
    const Bool repeats = run_.arguments[&SolveArguments::periodic] != 0 && period > 0;
    const Real offset = select(repeats, period * floor((now - first) / period), 0);
    const Int after = first_row_after(table, now - offset), row = max(after - 1, table.begin);
    const Bool is_inside = after > table.begin && after < table.end;
    knot_.elements().set(0, table.cell(row, 0) + offset);
    coefficients_.set(coefficients_.get().map([&](Int i) {
      return select(is_inside || (i & 3) == 0, run_.to_working(table.cell(row, i + 1)), 0);
    }));
    // Rounding can leave a repeating table's time just outside it; the next look will be inside.
    next = max(select(repeats && !is_inside, now, table.time(after) + offset), now);
  });
  return next;
}

Real ForcingTables::next_dose_time() const {
  if (regimen) return regimen->next_time();
  return has_doses_ ? doses_of(run_).time(dose_row_) : run_.time(INFINITY);
}

void ForcingTables::give_doses() {
  if (regimen) return regimen->give_doses();
  const TimeTableView table = doses_of(run_);
  while_(
      run_.builder, [&] { return is_dose_due(); },
      [&] {
        const Real state = table.cell(dose_row_, 1), rate = run_.to_working(table.cell(dose_row_, 3));
        // An infusion that began before the start is still running, but a bolus from then is past.
        const Bool is_past =
            table.cell(dose_row_, 0) < run_.clock.start() - run_.clock.rounding_at(run_.clock.start());
        const Real bolus = select(is_past, 0, run_.to_working(table.cell(dose_row_, 2)));
        for (size_t i = 0; i < symbols_.dosed.size(); ++i) {
          if_(state == i, [&] {
            const size_t variable = run_.problem.index_of(symbols_.dosed[i]);
            run_.y.elements().set(variable, run_.y.elements()[variable] + bolus);
            infusions_.elements().set(i, rate);
          });
        }
        dose_row_ = dose_row_ + 1;
      });
}

}  // namespace odec::integrate
