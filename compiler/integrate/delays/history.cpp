#include "compiler/integrate/delays/history.h"

#include <algorithm>
#include <cmath>

#include "compiler/support/errors.h"
#include "compiler/symbolic/derivative.h"

namespace odec::integrate {
namespace {

constexpr size_t start_field = 0, per_length_field = 1, first_note_field = 2;
constexpr size_t most_unrolled_visits = 4;
// In lengths of a step. Further out its polynomial is rounding noise, and could overflow.
constexpr double longest_continuation = 16;
constexpr int last_record = INT32_MAX;

size_t degree_of_dense_output(const Method& method) {
  return method.is_adaptive() || !method.dense.weights.empty() ? method.dense_degree() : 1;
}

// The inputs' Taylor coefficients in θ, the lowest first.
Formula input_terms(Run& run, std::vector<Expr> inputs, size_t terms) {
  const Expr length = run.problem.graph->symbol("length");
  std::vector<Expr> all;
  for (size_t power = 1; power <= terms; ++power) {
    all.append_range(inputs);
    inputs = differentiate(inputs, {{run.problem.time, length / static_cast<double>(power)}});
  }
  return {run.environment, all, {{{length}}, 3}};
}

}  // namespace

History::RecordLayout::RecordLayout(const derive::Problem& problem, const Method& method)
    : terms(degree_of_dense_output(method) + 1),
      is_on_grid(!method.is_adaptive() && !problem.has_restarts()),
      header(is_on_grid ? 0 : first_note_field + note_size(problem)) {
  ExprSet signals;
  for (const derive::Tap& tap : problem.delays.taps) signals.insert(tap.signal);
  for (size_t i = 0; i < problem.variables.size(); ++i)
    if (signals.contains(problem.variables[i].symbol)) {
      channels.emplace(problem.variables[i].symbol, channels.size());
      variables.push_back(i);
    }
  for (const Expr signal : signals)
    if (channels.emplace(signal, channels.size()).second) inputs.push_back(signal);
}

// See Propagation for what a note holds.
size_t History::note_size(const derive::Problem& problem) {
  const derive::Delays& delays = problem.delays;
  return delays.tracked == 0 ? 0 : 3 + delays.arrivals.size() / delays.tracked;
}

std::int64_t History::record_bytes(const derive::Problem& problem, const KernelConfig& config) {
  if (problem.delays.empty()) return 0;
  const RecordLayout layout(problem, config.method);
  // In whole f64, so that every group's memory is aligned.
  const size_t words =
      (layout.coefficients() * size_in_bytes(config.real) + sizeof(double) - 1) / sizeof(double);
  return static_cast<std::int64_t>((layout.header + words) * sizeof(double));
}

History::History(Run& run)
    : run_(run),
      layout_(run.problem, run.config.method),
      lane_(lanes_before(boolean(run.builder, true))),
      lengths_(run.builder, Type::f64, run.problem.delays.lags.size()),
      cursors_(run.builder, Type::i32, lengths_.size()),
      firsts_(run.builder, Type::i32, lengths_.size()),
      lasts_(run.builder, Type::i32, lengths_.size()),
      longest_(run.time(0)),
      count_(run.integer(0)),
      newest_(run.integer(0)),
      is_outgrown_(boolean(run.builder, false)) {
  const Int records = to_i64(capacity() + 1) * to_i64(lane_count(run.builder));
  headers_ = run.arguments[&SolveArguments::history] +
             to_i64(group_index(run.builder)) * records * record_bytes(run.problem, run.config);
  coefficients_ = headers_ + records * (layout_.header * sizeof(double));
  if (has_inputs()) input_terms_.emplace(input_terms(run, layout_.inputs, layout_.terms));

  std::vector<Expr> lengths;
  for (const derive::Lag& lag : run.problem.delays.lags)
    lengths.push_back(lag.length ? lag.length : run.problem.graph->constant(0));
  length_values_.emplace(run.environment, lengths, Formula::Signature{.result = Type::f64});
}

void History::for_each(size_t count, const std::function<void(Int)>& visit) const {
  if (count > most_unrolled_visits) return independent_for(run_.builder, count, visit);
  for (size_t i = 0; i < count; ++i) visit(run_.integer(i));
}

void History::start() {
  const Vec lengths((*length_values_)(run_.t(), std::vector<Vec>{}).in_memory());
  Var<Real> longest(run_.time(0));
  for_each(lengths_.size(), [&](Int lag) {
    lengths_.set(lag, lengths[lag]);
    longest = max(longest, select(lengths[lag] < run_.clock.end() - run_.t(), lengths[lag], 0));
    cursors_.set(lag, run_.integer(0));
    confine(lag, run_.integer(-1), run_.integer(last_record));
  });
  count_ = 0;
  longest_ = team_reduce(Op::max, longest);
  // On the grid it is known at once.
  is_outgrown_ = boolean(run_.builder, layout_.is_on_grid) &&
                 longest_ > to_real(Type::f64, capacity()) * run_.arguments[&SolveArguments::dt];
  keep_initial_values();
  draft_present();
}

void History::confine(Int lag, Int first, Int last) const {
  firsts_.set(lag, first);
  lasts_.set(lag, last);
}

Int History::slot_of(Int record) const { return select(record < 0, capacity(), record & (capacity() - 1)); }

Int History::header_offset(Int slot) const {
  return slot * (lane_count(run_.builder) * layout_.header) + lane_;
}

// Each channel has a ring of its own, so that a lag reads consecutive addresses.
Int History::coefficient_offset(Int slot) const {
  return slot * (lane_count(run_.builder) * layout_.stored_terms()) + lane_;
}

// The initial values follow themselves.
Int History::next_offset(Int offset) const {
  const Int next = offset + lane_count(run_.builder) * layout_.stored_terms(),
            initial = coefficient_offset(capacity());
  return select(offset == initial, offset, select(next == initial, lane_, next));
}

Pointer<Real> History::header_field(size_t field) const {
  return Pointer<Real>{headers_, Type::f64} + lane_count(run_.builder) * field;
}

Pointer<Real> History::coefficient(Int channel, size_t power) const {
  return Pointer<Real>{coefficients_, run_.config.real} +
         lane_count(run_.builder) * (channel * (capacity() + 1) * layout_.stored_terms() + power);
}

Real History::note(Int number, size_t field) const {
  return header_field(first_note_field + field)[header_offset(slot_of(number))];
}

void History::set_note(Int number, size_t field, Real value) const {
  header_field(first_note_field + field).store(header_offset(slot_of(number)), value);
}

// A step that is not usable is written as a constant.
void History::write(Int slot, const DenseOutput& step, Bool is_usable) const {
  ensure(step.coefficients.size() <= layout_.terms, "a dense output is longer than the history expects");
  const Real zero = run_.number(0), dt = run_.to_working(run_.arguments[&SolveArguments::dt]);
  const Real length = select(is_usable, layout_.is_on_grid ? dt : step.length, zero);
  if (!layout_.is_on_grid) {
    header_field(start_field).store(header_offset(slot), step.start);
    header_field(per_length_field).store(header_offset(slot), select(length > 0, 1 / to_f64(length), 0));
  }
  const Int offset = coefficient_offset(slot);
  const DenseOutput kept = step.only(layout_.variables);
  // On the grid, the last step may be short.
  const Real stretch = layout_.is_on_grid ? dt / step.length : run_.number(1);
  each(run_.builder, layout_.variables.size(), [&](Int channel) {
    Real scale = run_.number(1);
    for (size_t power = 0; power < layout_.terms; ++power, scale = scale * stretch) {
      const Real term = power < kept.coefficients.size() ? scale * kept.coefficients[power][channel] : zero;
      const Real stored = power == 0 ? term : select(is_usable, term, zero);
      if (power < layout_.stored_terms())
        coefficient(channel, power).store(offset, stored);
      else
        coefficient(channel, 0).store(next_offset(offset), kept.coefficients[0][channel] + stored);
    }
  });
  if (!input_terms_) return;
  const size_t inputs = layout_.inputs.size();
  const Vec terms = (*input_terms_)(step.start, Vec(run_.builder, run_.config.real, {length}));
  each(run_.builder, inputs, [&](Int input) {
    for (size_t power = 0; power < layout_.terms; ++power)
      coefficient(input + layout_.variables.size(), power).store(offset, terms[input + power * inputs]);
  });
}

void History::keep_initial_values() const {
  write(capacity(), DenseOutput::point(run_.t(), run_.y.get()), boolean(run_.builder, false));
}

void History::draft_present() {
  draft(DenseOutput::point(run_.t(), run_.y.get()), boolean(run_.builder, false));
}

void History::draft(const DenseOutput& step, Bool is_usable) {
  write(slot_of(count_), step, is_usable);
  newest_ = count_;
}

// A ring that is full before a delay has passed is sure to be too short, so the run need not go on to find
// out.
void History::accept_draft() {
  count_ = count_ + 1;
  note_outgrown(count_ == capacity() && run_.t() - run_.clock.start() < longest_);
}

Real History::grid_position(Real time) const {
  return (time - run_.clock.start()) * (1 / run_.arguments[&SolveArguments::dt]);
}

Real History::start_of(Int record) const {
  if (!layout_.is_on_grid) return header_field(start_field)[header_offset(slot_of(record))];
  return fma(to_real(Type::f64, record), run_.arguments[&SolveArguments::dt], run_.clock.start());
}

// An instant belongs to the record that starts there, also if it is a rounding early.
History::Found History::find(Int lag, Real time) const {
  const Real key = time + run_.clock.rounding_at(run_.t());
  if (layout_.is_on_grid) {
    const Int record =
        to_int(Type::i32, min(max(floor(grid_position(key)), -1), to_real(Type::f64, newest_)));
    return {record, record >= 0 && record < oldest()};
  }
  const bool is_tracked = run_.problem.delays.tracked > 0;
  const Int first = is_tracked ? firsts_[lag] : run_.integer(-1);
  const Int last = is_tracked ? min(lasts_[lag], newest_) : newest_.get();
  const Bool is_initial = last < 0 || (first < 0 && key < run_.clock.start());
  const Int low = max(first, oldest());

  Var<Int> record(max(min(cursors_[lag], last), low)), move(run_.integer(0));
  Var<Bool> is_earlier(boolean(run_.builder, false));
  while_(
      run_.builder,
      [&] {
        is_earlier = key < start_of(record);
        move = to_int(Type::i32, record < last && key >= start_of(record + 1)) -
               to_int(Type::i32, record > low && is_earlier);
        return move != 0 && !is_initial;
      },
      [&] { record = record + move; });
  cursors_.set(lag, record);
  return {select(is_initial, -1, record), !is_initial && (last < low || (is_earlier && low > max(first, 0)))};
}

History::Place History::place(Int record, Real time) const {
  const Int slot = slot_of(record);
  const Real per_length = layout_.is_on_grid ? 1 / run_.arguments[&SolveArguments::dt]
                                             : header_field(per_length_field)[header_offset(slot)];
  const Real theta = (time - start_of(record)) * per_length;
  // A NaN stays one.
  const Real near = select(theta > longest_continuation, longest_continuation,
                           select(theta < -longest_continuation, -longest_continuation, theta));
  return {coefficient_offset(slot), run_.to_working(near), run_.to_working(per_length)};
}

// In θ, of the derivative by time.
std::vector<Real> History::polynomial(const Place& place, Int channel, int derivative) const {
  std::vector<Real> terms;
  for (size_t power = derivative; power < layout_.terms; ++power) {
    Real term = power < layout_.stored_terms()
                    ? coefficient(channel, power)[place.offset]
                    : coefficient(channel, 0)[next_offset(place.offset)] -
                          (terms.empty() ? coefficient(channel, 0)[place.offset] : terms.front());
    for (int i = 0; i < derivative; ++i) term = term * (place.per_length * (power - i));
    terms.push_back(term);
  }
  if (terms.empty()) terms.push_back(run_.number(0));
  return terms;
}

Real History::value(const Place& place, Int channel, int derivative) const {
  const std::vector<Real> terms = polynomial(place, channel, derivative);
  Real sum = terms.back();
  for (size_t power = terms.size() - 1; power-- > 0;) sum = fma(sum, place.theta, terms[power]);
  return sum;
}

Real History::bound(const Place& from, const Place& to, Int channel, int derivative, Op side) const {
  DenseOutput dense{run_.time(0), run_.number(1)};
  for (const Real term : polynomial(from, channel, derivative))
    dense.coefficients.emplace_back(run_.builder, run_.config.real, std::vector{term});
  const auto [low, high] = dense.part(from.theta, to.theta).bounds();
  return side == Op::min ? low[0] : high[0];
}

}  // namespace odec::integrate
