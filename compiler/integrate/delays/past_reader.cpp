#include "compiler/integrate/delays/past_reader.h"

#include <cmath>
#include <map>

#include "compiler/symbolic/traverse.h"

namespace odec::integrate {
namespace {

bool reads_past(Expr e) { return e.op() == Op::past || e.op() == Op::past_bound; }

// The outermost ones: those in their times are left to the formula of these.
std::vector<Expr> past_reads(std::span<const Expr> roots) {
  std::vector<Expr> nodes = post_order(roots, reads_past);
  std::erase_if(nodes, std::not_fn(reads_past));
  return nodes;
}

}  // namespace

// The past values of one formula. Each time is found once, for all the channels that are read there.
class PastReader::Reads {
 public:
  Reads(PastReader& reader, std::span<const Expr> nodes, const std::vector<std::vector<Expr>>& arguments,
        int calls)
      : reader_(reader), run_(reader.run_), history_(reader.history_), size_(nodes.size()) {
    for (const bool is_plain : {true, false}) {
      for (size_t i = 0; i < nodes.size(); ++i)
        if (has_constant_delay(nodes[i]) == is_plain) add(nodes[i], i);
      if (is_plain) plain_ = lags_.size();
    }
    if (!times_.empty())
      time_values_.emplace(run_.environment, times_.values(),
                           Formula::Signature{.arguments = arguments, .calls = calls, .result = Type::f64});
  }

  Vec operator()(Real time, const std::vector<Vec>& arguments) const {
    const LocalArray<Real> values(run_.builder, run_.config.real, size_);
    const Vec times = time_values_ ? Vec((*time_values_)(time, arguments).in_memory()) : Vec();
    Tally tally{Var(run_.time(-INFINITY)), Var(boolean(run_.builder, false))};
    read_values(time, times, values, tally);
    for (const auto& [kind, bounds] : bounds_)
      read_bounds(kind.first, kind.second, bounds, times, values, tally);
    reader_.latest_read_ = max(reader_.latest_read_, team_reduce(Op::max, tally.latest));
    history_.note_outgrown(team_reduce(Op::logical_or, tally.is_lost));
    return Vec(values);
  }

 private:
  using Indices = std::vector<size_t>;
  struct Values {
    Indices results, channels, places;
  };
  struct Bounds {
    Indices results, channels, lags, froms, tos;
  };
  struct Tally {
    Var<Real> latest;
    Var<Bool> is_lost;
  };

  bool has_constant_delay(Expr node) const {
    if (node.op() != Op::past) return false;
    const derive::Lag& lag = run_.problem.delays.lags[reader_.taps_.at(node[0])->lag];
    return lag.length && node[1] == lag.time;
  }

  size_t number_of(Expr time) {
    const auto place = times_.insert(time).first;
    return place - times_.begin();
  }

  void add(Expr node, size_t result) {
    const Expr past = node.op() == Op::past ? node : node[0];
    const derive::Tap& tap = *reader_.taps_.at(past[0]);
    const size_t channel = history_.channel_of(tap.signal);
    const int derivative = static_cast<int>(*past[2].constant());
    if (node.op() == Op::past_bound) {
      Bounds& bounds = bounds_[{derivative, node[2].is(1) ? Op::max : Op::min}];
      bounds.results.push_back(result);
      bounds.channels.push_back(channel);
      bounds.lags.push_back(tap.lag);
      bounds.froms.push_back(number_of(past[1]));
      bounds.tos.push_back(number_of(node[1]));
      return;
    }
    const size_t time = has_constant_delay(node) ? SIZE_MAX : number_of(node[1]);
    const auto [place, is_new] = places_.try_emplace({tap.lag, time}, lags_.size());
    if (is_new) lags_.push_back(tap.lag);
    if (is_new && time != SIZE_MAX) time_numbers_.push_back(time);
    Values& values = values_[derivative];
    values.results.push_back(result);
    values.channels.push_back(channel);
    values.places.push_back(place->second);
  }

  Int entry(const Indices& table, Int i) const {
    return ConstantTable<Int>(run_.builder, Type::i32, table)[i];
  }

  Int find(Int lag, Real time, Tally& tally) const {
    const History::Found found = history_.find(lag, time);
    tally.latest = max(tally.latest, time);
    tally.is_lost = tally.is_lost || found.is_lost;
    return found.record;
  }

  void read_values(Real time, const Vec& times, const LocalArray<Real>& results, Tally& tally) const {
    const LocalArray<Int> offsets(run_.builder, Type::i32, lags_.size());
    const LocalArray<Real> thetas(run_.builder, run_.config.real, lags_.size()),
        per_lengths(run_.builder, run_.config.real, lags_.size());
    const auto locate = [&](Int i, Real then) {
      const History::Place place = history_.place(find(entry(lags_, i), then, tally), then);
      offsets.set(i, place.offset);
      thetas.set(i, place.theta);
      per_lengths.set(i, place.per_length);
    };
    history_.for_each(plain_, [&](Int i) { locate(i, time - history_.constant_length(entry(lags_, i))); });
    history_.for_each(time_numbers_.size(),
                      [&](Int i) { locate(i + plain_, times[entry(time_numbers_, i)]); });
    for (const auto& [derivative, values] : values_)
      history_.for_each(values.results.size(), [&](Int i) {
        const Int place = entry(values.places, i);
        results.set(entry(values.results, i),
                    history_.value({offsets[place], thetas[place], per_lengths[place]},
                                   entry(values.channels, i), derivative));
      });
  }

  // Over all the records between two times. A time that is not finite bounds nothing.
  void read_bounds(int derivative, Op side, const Bounds& bounds, const Vec& times,
                   const LocalArray<Real>& results, Tally& tally) const {
    const double none = side == Op::min ? -INFINITY : INFINITY;
    history_.for_each(bounds.results.size(), [&](Int i) {
      const Real from = times[entry(bounds.froms, i)], to = times[entry(bounds.tos, i)];
      Var<Real> bound(run_.number(none));
      if_(is_finite(to - from), [&] {
        const Int last = find(entry(bounds.lags, i), to, tally);
        Var<Int> record(find(entry(bounds.lags, i), from, tally));
        Var<Real> since(from);
        bound = -none;
        while_(
            run_.builder, [&] { return record <= last; },
            [&] {
              const Real until = select(record < last, history_.start_of(record + 1), to);
              bound = math(side, bound,
                           history_.bound(history_.place(record, since), history_.place(record, until),
                                          entry(bounds.channels, i), derivative, side));
              since = until;
              record = record + 1;
            });
      });
      results.set(entry(bounds.results, i), bound);
    });
  }

  PastReader& reader_;
  Run& run_;
  History& history_;
  size_t size_;
  ExprSet times_;  // those that need a formula
  std::optional<Formula> time_values_;
  // A place is a lag and one of those times. The first `plain_` have a constant delay instead.
  std::map<std::pair<size_t, size_t>, size_t> places_;
  Indices lags_;
  size_t plain_ = 0;
  Indices time_numbers_;
  std::map<int, Values> values_;                 // by derivative
  std::map<std::pair<int, Op>, Bounds> bounds_;  // and by side
};

PastReader::PastReader(Run& run) : run_(run), history_(run), latest_read_(run.time(0)) {
  const derive::Delays& delays = run.problem.delays;
  for (const derive::Tap& tap : delays.taps) taps_[tap.symbol] = &tap;
  run.environment.separate_past = [this](std::vector<Expr>& outputs,
                                         std::vector<std::vector<Expr>>& arguments,
                                         int calls) -> Environment::PastValues {
    const std::vector<Expr> nodes = past_reads(outputs);
    if (nodes.empty()) return {};
    const auto reads = std::make_shared<Reads>(*this, nodes, arguments, calls);
    std::vector<Expr>& symbols = arguments.emplace_back();
    ExprMap<Expr> stand_ins;
    for (const Expr node : nodes) stand_ins[node] = symbols.emplace_back(node.graph().symbol("past"));
    outputs = substitute(outputs, stand_ins);
    return [reads](Real time, const std::vector<Vec>& values) { return (*reads)(time, values); };
  };

  std::vector<Expr> times(delays.varying);
  std::ranges::transform(std::span(delays.lags).first(delays.varying), times.begin(), &derive::Lag::time);
  if (!times.empty())
    varying_times_.emplace(
        run.environment, times,
        Formula::Signature{.arguments = {run.problem.symbols()}, .calls = 4, .result = Type::f64});
}

void PastReader::forget_reads() { latest_read_ = -INFINITY; }

LocalArray<Real> PastReader::tracked_times() const {
  const derive::Delays& delays = run_.problem.delays;
  const LocalArray<Real> times(run_.builder, Type::f64, delays.tracked);
  if (varying_times_) {
    const Vec values((*varying_times_)(run_.t(), run_.y.get()).in_memory());
    history_.for_each(delays.varying, [&](Int lag) { times.set(lag, values[lag]); });
  }
  history_.for_each(delays.tracked - delays.varying, [&](Int i) {
    times.set(i + delays.varying, run_.t() - history_.constant_length(i + delays.varying));
  });
  return times;
}

}  // namespace odec::integrate
