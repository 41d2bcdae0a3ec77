#include "compiler/import/xpp_tables.h"

#include <fmt/format.h>

#include <cmath>
#include <span>

#include "compiler/import/xpp_lines.h"

namespace odec::importers::xpp {
namespace {

// Each point becomes code.
constexpr size_t max_points = 2000;
constexpr double max_random_points = 40'000;

// Where `t` lies in a grid.
struct Interval {
  Expression spacing;
  Expression number;  // from 0; beyond an end, that of the nearest interval
  Expression left;
};

Interval locate(const Expression& t, const Grid& grid) {
  const Span& at = t.span;
  if (const bool is_rising = grid.points >= 2 && grid.first < grid.last; !is_rising)
    fail(at, "a table needs two or more points, in rising order");
  const Expression first = make_number(at, grid.first);
  const Expression spacing = (make_number(at, grid.last) - first) / make_number(at, grid.points - 1);
  const Expression number = call(
      at, "clamp",
      {call(at, "floor", {(t - first) / spacing}), make_number(at, 0), make_number(at, grid.points - 2)});
  return {spacing, number, first + number * spacing};
}

Expression line_through(const Expression& table, const Interval& interval, const Expression& t) {
  const Expression at_left = entry_of(table, interval.number),
                   at_right = entry_of(table, interval.number + make_number(t.span, 1));
  return at_left + (at_right - at_left) * (t - interval.left) / interval.spacing;
}

// The value with the number `index`, by bisection. The first of `values` has the number `offset`.
Expression select(std::span<const double> values, const Expression& index, size_t offset = 0) {
  if (values.size() == 1) return make_number(index.span, values.front());
  const size_t half = values.size() / 2;
  return make_node(
      Kind::conditional, index.span,
      {make_binary(Operator::less, index, make_number(index.span, static_cast<double>(offset + half))),
       select(values.first(half), index, offset), select(values.subspan(half), index, offset + half)});
}

// A table file has a line each for the number of points, the first and the last place, and then each value.
class TableFile {
 public:
  explicit TableFile(const syntax::SourcePtr& source) : rest_(source->text), word_{source} {
    if (rest_.starts_with("\ufeff")) rest_.remove_prefix(std::string_view("\ufeff").size());
    has_steps_ = rest_.starts_with('i');
    if (rest_.starts_with('s'))
      refuse(word_, "tables of cubic splines", "without the `s`, the lines are straight");
    rest_.remove_prefix(has_steps_);
  }

  bool has_steps() const { return has_steps_; }

  size_t take_count() {
    const double count = take_number();
    if (count != std::floor(count) || count < 2) fail(word_, "expected the number of points, two or more");
    if (count > max_points)
      fail(word_, fmt::format("this table has more than the limit of {} points", max_points),
           "declare an `input` in odec's language, and use --input");
    return static_cast<size_t>(count);
  }

  // What follows a space is a comment.
  double take_number() {
    if (trimmed(rest_).empty()) fail(word_, "this table ends before all its values are given");
    const std::string_view line = take_line(rest_), text = trimmed(line);
    const std::string_view word = text.empty() ? line : text.substr(0, text.find_first_of(" \t#"));
    word_.begin = static_cast<std::uint32_t>(word.data() - word_.source->text.data());
    word_.end = static_cast<std::uint32_t>(word_.begin + word.size());
    const std::optional<double> value = parse_number(word);
    if (!value || !std::isfinite(*value)) fail(word_, "expected a number at the start of this line");
    return *value;
  }

 private:
  std::string_view rest_;
  Span word_;
  bool has_steps_ = false;
};

}  // namespace

Expression entry_of(const Expression& table, const Expression& number) {
  return make_node(Kind::call, table.span, {number}, table.name + ".entry");
}

double add_formula_table(syntax::File& file, const Expression& name, const Grid& grid, Expression formula,
                         LoadTimeRandom& random) {
  const Span& at = name.span;
  const Expression t = make_name(at, "t"), index = make_name(at, ".index"),
                   exact = make_name(at, name.name + ".formula");
  const Interval interval = locate(t, grid);
  double drawn = 0;
  replace_random_calls(formula, [&](Distribution distribution, const Span& span) {
    drawn += grid.points;
    if (drawn > max_random_points)
      fail(span, fmt::format("this table has more than the limit of {} random numbers", max_random_points));
    std::vector<double> values(static_cast<size_t>(grid.points));
    for (double& value : values) value = random.draw(distribution);
    return select(values, index);
  });
  file.functions.push_back({exact, {t, index}, std::move(formula)});
  file.functions.push_back(
      {make_name(at, entry_of(name, index).name),
       {index},
       make_node(Kind::call, at, {make_number(at, grid.first) + index * interval.spacing, index},
                 exact.name)});
  file.functions.push_back({name, {t}, line_through(name, interval, t)});
  return grid.points;
}

double add_file_table(syntax::File& file, const Expression& name, const syntax::SourcePtr& table) {
  TableFile reader(table);
  std::vector<double> values(reader.take_count());
  const Grid grid{static_cast<double>(values.size()), reader.take_number(), reader.take_number()};
  for (double& value : values) value = reader.take_number();

  const Span& at = name.span;
  const Expression t = make_name(at, "t"), index = make_name(at, ".index");
  const Interval interval = locate(t, grid);
  file.functions.push_back({make_name(at, entry_of(name, index).name), {index}, select(values, index)});
  Expression body = line_through(name, interval, t);
  if (reader.has_steps()) {
    // XPPAUT rounds a place towards the first, so the first step also reaches one interval back.
    const Expression is_inside =
        make_binary(Operator::logical_and,
                    make_binary(Operator::greater, t, make_number(at, grid.first) - interval.spacing),
                    make_binary(Operator::less, t, make_number(at, grid.last)));
    body = make_node(Kind::conditional, at, {is_inside, entry_of(name, interval.number), body});
  }
  file.functions.push_back({name, {t}, std::move(body)});
  return grid.points;
}

}  // namespace odec::importers::xpp
