#include "compiler/integrate/observers/summary_family.h"

#include <algorithm>

#include "compiler/numerics/index_table.h"
#include "compiler/numerics/replicated.h"
#include "compiler/symbolic/isomorphism.h"

namespace odec::integrate {
namespace {

using derive::Summary;
using symbolic::Skeleton;
using symbolic::SkeletonMaker;
using Maker = std::function<std::unique_ptr<Accumulator>(const Summary&)>;

// Fewer are faster one by one, with their totals in registers.
constexpr size_t least_members = 24;

// Its accumulator reads the variables only through the dense output.
bool can_join_family(const Summary& summary) {
  using enum model::SummaryKind;
  constexpr std::array kinds{mean,        std,   rms,   integral, min,    max, time_of_min,
                             time_of_max, count, first, last,     period, apd};
  return std::ranges::contains(kinds, summary.kind) && !summary.tangent && !summary.gain_at_jump;
}

auto settings_of(const Summary& summary) {
  return std::tuple(summary.kind, summary.amount, summary.is_for_positive, summary.is_hidden,
                    summary.event.has_value());
}

class SummaryFamily final : public Accumulator {
 public:
  SummaryFamily(Run& run, std::span<const Summary> members, std::span<const Skeleton> skeletons,
                const SkeletonMaker& maker, const ExprMap<size_t>& places, const Maker& make)
      : run_(run), count_(members.size()), typical_(members.front()) {
    for (size_t k = 0; k < skeletons.front().variables.size(); ++k) {
      std::vector<double>& column = variables_[places.at(skeletons.front().variables[k])];
      for (const Skeleton& skeleton : skeletons)
        column.push_back(static_cast<double>(places.at(skeleton.variables[k])));
    }
    if (typical_.subject) abstract_fixed_parts(skeletons, maker);

    totals_.emplace(run.builder, count_, [&] { accumulator_ = make(typical_); });
  }

  bool reads_every_step() const override { return accumulator_->reads_every_step(); }
  void start_run() override {
    for_each_member([&](Int) { accumulator_->start_run(); });
  }
  void clear() override {
    for_each_member([&](Int) { accumulator_->clear(); });
  }
  void accumulate(const Segment& segment) override {
    if (reads_every_step()) with_each_segment(segment, &Accumulator::accumulate);
  }
  void note_boundary(const Segment& before) override {
    with_each_segment(before, &Accumulator::note_boundary);
  }
  void accumulate_last(const DenseOutput& point) override {
    with_each_output(point, [&](const DenseOutput& own) { accumulator_->accumulate_last(own); });
  }
  void note_event(Int event) override {
    if (typical_.subject) return;
    const Int first = run_.integer(static_cast<std::int64_t>(*typical_.event)), member = event - first;
    if_(member >= 0 && member < count_,
        [&] { totals_->as_member(member, [&] { accumulator_->note_event(first); }); });
  }

  Vec results() const override {
    const LocalArray<Real> all(run_.builder, run_.config.real, count_);
    for_each_member([&](Int member) { all.set(member, accumulator_->results()[0]); });
    return Vec(all);
  }

 private:
  // The parts that differ among the members become symbols, which get each one's values in turn.
  void abstract_fixed_parts(std::span<const Skeleton> skeletons, const SkeletonMaker& maker) {
    std::vector<Expr> fixed = skeletons.front().fixed, symbols, values;
    for (size_t k = 0; k < fixed.size(); ++k) {
      if (std::ranges::all_of(skeletons, [&](const Skeleton& each) { return each.fixed[k] == fixed[k]; }))
        continue;
      fixed[k] = symbols.emplace_back(run_.problem.graph->symbol("member"));
      for (const Skeleton& skeleton : skeletons) values.push_back(skeleton.fixed[k]);
    }
    if (symbols.empty()) return;
    fixed_values_.emplace(run_.environment, values, Formula::Signature{.calls = 3, .result = Type::f64});
    fixed_.emplace(run_.environment.add_discrete({symbols, Type::f64}));
    typical_.subject = maker.with_fixed(typical_.subject, fixed);
  }

  void for_each_member(const std::function<void(Int)>& visit) const {
    for_(run_.builder, count_, [&](Int member) { totals_->as_member(member, [&] { visit(member); }); });
  }

  // In the output that `visit` gets, the typical member's variables have the values of another's.
  void with_each_output(const DenseOutput& dense,
                        const std::function<void(const DenseOutput&)>& visit) const {
    std::vector<LocalArray<Real>> coefficients;
    for (const Vec& coefficient : dense.coefficients) coefficients.push_back(coefficient.in_memory());
    const std::optional<LocalArray<Real>> fixed =
        fixed_ ? std::optional((*fixed_values_)(run_.t(), std::vector<Vec>{}).in_memory()) : std::nullopt;
    for_each_member([&](Int member) {
      for (size_t k = 0; fixed && k < fixed_->elements().size(); ++k)
        fixed_->elements().set(k, (*fixed)[member + k * count_]);
      DenseOutput own{dense.start, dense.length};
      for (const LocalArray<Real>& all : coefficients)
        own.coefficients.emplace_back(run_.builder, all.type(), all.size(), [this, all, member](Int i) {
          return all[look_up_index(variables_.at(static_cast<size_t>(i.constant().value())), member)];
        });
      visit(own);
    });
  }

  void with_each_segment(const Segment& segment, void (Accumulator::*visit)(const Segment&)) {
    with_each_output(segment.dense, [&](const DenseOutput& dense) {
      Segment own = segment;
      own.dense = dense;
      (*accumulator_.*visit)(own);
    });
  }

  Run& run_;
  size_t count_;
  Summary typical_;
  std::map<size_t, std::vector<double>> variables_;  // each member's, by the typical one's
  std::optional<Formula> fixed_values_;
  std::optional<VecVar> fixed_;
  std::unique_ptr<Accumulator> accumulator_;
  std::optional<VariableBank> totals_;
};

}  // namespace

std::vector<SharedAccumulator> make_accumulators(Run& run, const std::function<bool(const Summary&)>& wanted,
                                                 const Maker& make) {
  const std::span<const Summary> all = run.problem.summaries;
  std::vector<Expr> subjects;
  for (const Summary& summary : all)
    if (summary.subject && all.size() >= least_members) subjects.push_back(summary.subject);
  const std::vector<Expr> symbols = run.problem.symbols();
  const SkeletonMaker maker(subjects, symbols, run.problem.time);
  ExprMap<size_t> places;
  for (const Expr symbol : symbols) places.emplace(symbol, places.size());

  // A member's variables are picked one by one, so they must be few. Events must be in a row.
  const auto skeleton_of = [&](const Summary& summary) -> std::optional<Skeleton> {
    if (all.size() < least_members || !can_join_family(summary) || !wanted(summary)) return std::nullopt;
    const std::optional<Skeleton> own = summary.subject ? maker.of(summary.subject) : Skeleton{};
    const bool is_small = own && !run.builder.layout().is_rolled(own->variables.size()) &&
                          own->variables.size() < symbols.size();
    return is_small ? own : std::nullopt;
  };
  std::vector<SharedAccumulator> accumulators;
  for (size_t first = 0; first < all.size();) {
    std::vector<Skeleton> alike;
    for (const Summary& summary : all.subspan(first)) {
      std::optional<Skeleton> own = skeleton_of(summary);
      if (!own || settings_of(summary) != settings_of(all[first]) ||
          (!summary.subject && summary.event != *all[first].event + alike.size()) ||
          (!alike.empty() && own->code != alike[0].code))
        break;
      alike.push_back(*std::move(own));
    }
    const size_t count = alike.size() < least_members ? 1 : alike.size();
    if (count > 1)
      accumulators.push_back(
          {first, count,
           std::make_unique<SummaryFamily>(run, all.subspan(first, count), alike, maker, places, make)});
    else if (wanted(all[first]))
      accumulators.push_back({first, 1, make(all[first])});
    first += count;
  }
  return accumulators;
}

}  // namespace odec::integrate
