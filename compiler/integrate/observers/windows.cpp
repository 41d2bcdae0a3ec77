#include "compiler/integrate/observers/windows.h"

#include <cmath>

namespace odec::integrate {

using model::SummaryKind;

bool can_be_sampled(const derive::Summary& summary) {
  const SummaryKind kind = summary.kind;
  return kind == SummaryKind::mean || kind == SummaryKind::std || kind == SummaryKind::rms ||
         kind == SummaryKind::min || kind == SummaryKind::max;
}

Bool is_sampling(const Run& run) {
  const bool samples = run.config.has(Feature::sampled_summaries);
  if (samples && run.config.has(Feature::continuous_summaries))
    return run.arguments[&SolveArguments::sample_every] > 0;
  return boolean(run.builder, samples);
}

Windows::Windows(Run& run) : run_(run) {
  for (const derive::Summary& summary : run.problem.summaries) {
    size_t& width = widths_[summary.is_hidden ? 1 : 0];
    places_.push_back({summary.is_hidden, width, value_names(summary).size()});
    width += places_.back().columns;
  }
}

Pointer<Real> Windows::array_of(const Place& place) const {
  return run_.output(place.is_hidden ? &SolveArguments::hidden_summaries : &SolveArguments::summaries);
}

Real Windows::end_of(Int window) const {
  const Real end = to_real(Type::f64, window + 1) *
                   run_.interval(run_.problem.schedule.summary_every, &SolveArguments::summary_every);
  return select(end < run_.clock.duration() * (1 - abi::time_slack) && window + 1 < in_launch(), end,
                INFINITY);
}

void Windows::write(Int window, size_t summary, const Vec& values) const {
  const Place& place = places_[summary];
  run_.store(array_of(place), window, widths_[place.is_hidden ? 1 : 0], place.first_column, values);
}

Real Windows::read(Int window, size_t summary, size_t column) const {
  const Place& place = places_[summary];
  const Int row = to_i64(window) * widths_[place.is_hidden ? 1 : 0] + (place.first_column + column);
  return array_of(place)[row * run_.arguments[&SolveArguments::stride] + to_i64(run_.index)];
}

void Windows::leave_empty(Int first_window, const std::function<Bool(size_t)>& is_chosen) const {
  Var<Int> window(first_window);
  while_(
      run_.builder, [&] { return window < in_launch(); },
      [&] {
        for (size_t first = 0, end = 0; first < places_.size(); first = end) {
          size_t columns = 0;
          for (; end < places_.size() && places_[end].is_hidden == places_[first].is_hidden &&
                 is_chosen(end).instruction() == is_chosen(first).instruction();
               ++end)
            columns += places_[end].columns;
          if_(is_chosen(first), [&] {
            write(window, first,
                  Vec(run_.builder, run_.config.real, columns, [&](Int) { return run_.number(NAN); }));
          });
        }
        window = window + 1;
      });
}

}  // namespace odec::integrate
