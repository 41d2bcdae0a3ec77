#include "compiler/integrate/observers/windows.h"

#include <fmt/format.h>

#include <cmath>

namespace odec::integrate {

using model::SummaryKind;

std::vector<std::string> column_names(const derive::Summary& summary) {
  if (summary.kind != SummaryKind::peaks && summary.kind != SummaryKind::troughs) return {summary.name};
  std::vector<std::string> names;
  for (const char* part : {"time", "value"})
    for (int k = 1; k <= summary.amount; ++k)
      names.push_back(fmt::format("{}.{}[{}]", summary.name, part, k));
  names.push_back(summary.name + ".count");
  return names;
}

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
  for (const derive::Summary& summary : run.problem.summaries)
    first_columns_.push_back(first_columns_.back() + column_names(summary).size());
}

Real Windows::end_of(Int window) const {
  const Real end = to_real(Type::f64, window + 1) * run_.arguments[&SolveArguments::summary_every];
  return select(end < run_.clock.duration() * (1 - abi::time_slack) && window + 1 < in_launch(), end,
                INFINITY);
}

void Windows::write(Int window, size_t summary, const Vec& values) const {
  run_.store(run_.output(&SolveArguments::summaries), window, first_columns_.back(), first_columns_[summary],
             values);
}

void Windows::leave_empty(Int first_window, const std::function<Bool(size_t)>& is_chosen) const {
  Var<Int> window(first_window);
  while_(
      run_.builder, [&] { return window < in_launch(); },
      [&] {
        for (size_t i = 0; i < run_.problem.summaries.size(); ++i) {
          const size_t columns = first_columns_[i + 1] - first_columns_[i];
          if_(is_chosen(i), [&] {
            write(window, i,
                  generate(run_.builder, run_.config.real, columns, [&](Int) { return run_.number(NAN); }));
          });
        }
        window = window + 1;
      });
}

}  // namespace odec::integrate
