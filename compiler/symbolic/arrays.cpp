#include "compiler/symbolic/arrays.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/support/errors.h"
#include "compiler/symbolic/traverse.h"

namespace odec::symbolic {
namespace {

constexpr size_t least_grouped = 64;
// Each costs a pass over the whole array.
constexpr size_t most_masks = 4;

bool may_have_arrays(std::span<const Expr> roots) { return !roots.empty() && roots[0].graph().has_arrays(); }

// So many levels of operations that all the items have become operations on arrays.
Expr as_formula(std::span<const Expr> items, int levels) {
  const Op op = items.front().op();
  Graph& graph = items.front().graph();
  if (levels == 0 || !info(op).evaluate || std::ranges::count(items, op, &Expr::op) < std::ssize(items))
    return graph.array(items);
  std::vector<Expr> operands, column(items.size());
  for (int i = 0; i < info(op).arity; ++i) {
    std::ranges::transform(items, column.begin(), [&](Expr e) {
      return e[is_commutative(op) && e[0].number() > e[1].number() ? 1 - i : i];
    });
    operands.push_back(as_formula(column, levels - 1));
  }
  return graph.apply(op, operands);
}

}  // namespace

Expr element_of(Expr array, size_t place) {
  if (array.length() == 0) return array;
  if (array.op() == Op::array) return array[place];
  return apply(Op::element, array.graph().constant(static_cast<double>(place)), array);
}

std::vector<Expr> spread_arrays(std::span<const Expr> expressions) {
  std::vector<Expr> scalars;
  for (const Expr e : expressions)
    for (size_t place = 0; place < count_elements(e); ++place) scalars.push_back(element_of(e, place));
  return scalars;
}

GroupedElements group_elements(std::span<const Expr> scalars) {
  if (!may_have_arrays(scalars)) return {{scalars.begin(), scalars.end()}};
  ExprMap<std::vector<size_t>> by_formula;
  std::vector<size_t> symbols, literals, others;
  for (size_t i = 0; i < scalars.size(); ++i) {
    ensure(scalars[i].length() == 0, "an array where a scalar should be");
    if (const Op op = scalars[i].op(); op == Op::element)
      by_formula[scalars[i][1]].push_back(i);
    else
      (op == Op::symbol ? symbols : op == Op::constant ? literals : others).push_back(i);
  }

  GroupedElements grouped;
  const auto add = [&](std::vector<size_t> places) {
    std::vector<Expr> items(places.size());
    std::ranges::transform(places, items.begin(), [&](size_t place) { return scalars[place]; });
    grouped.roots.push_back(items.front().graph().array(items));
    grouped.places.push_back(std::move(places));
  };
  for (auto& [formula, places] : by_formula) add(std::move(places));
  for (const std::vector<size_t>* leaves : {&symbols, &literals})
    if (leaves->size() >= least_grouped)
      add(*leaves);
    else
      others.append_range(*leaves);
  if (grouped.roots.empty()) return {{scalars.begin(), scalars.end()}};
  for (const size_t place : others) add({place});
  return grouped;
}

Expr join_elements(std::span<const Expr> scalars) {
  Graph& graph = scalars.front().graph();
  const auto [roots, places] = group_elements(scalars);
  // Each part is gathered to the full length, with its first element wherever it has none.
  const auto in_place = [&](Expr part, std::span<const size_t> own, Expr otherwise) {
    std::vector<double> mask(scalars.size()), indices(scalars.size());
    for (size_t k = 0; k < own.size(); ++k) {
      mask[own[k]] = 1;
      indices[own[k]] = static_cast<double>(k);
    }
    const Expr gathered = apply(Op::element, graph.numbers(std::move(indices)), part);
    return otherwise ? apply(Op::select, graph.numbers(std::move(mask)), gathered, otherwise) : gathered;
  };
  std::vector<size_t> formulas, other_places;
  for (size_t i = 0; i < places.size(); ++i)
    if (places[i].size() >= least_grouped && scalars[places[i][0]].op() == Op::element)
      formulas.push_back(i);
    else
      other_places.append_range(places[i]);
  if (formulas.empty() || formulas.size() > most_masks) return graph.array(scalars);

  std::vector<Expr> others(other_places.size());
  std::ranges::transform(other_places, others.begin(), [&](size_t place) { return scalars[place]; });
  Expr joined = others.empty() ? Expr{} : in_place(graph.array(others), other_places, {});
  for (const size_t i : formulas) joined = in_place(roots[i], places[i], joined);
  return joined;
}

Expr map_items(Expr array, const std::function<Expr(Expr)>& of) {
  std::vector<Expr> items(array.length());
  std::ranges::transform(array.operands(), items.begin(), of);
  // What is given for each of many symbols is mostly one short formula, such as |a| + |b|.
  return as_formula(items, is_plain_array(array) ? 2 : 0);
}

bool is_plain_array(Expr e) {
  if (e.op() == Op::element) return is_plain_array(e[1]);
  return e.op() == Op::array &&
         std::ranges::all_of(e.operands(), [](Expr item) { return item.operands().empty(); });
}

bool has_arrays(std::span<const Expr> roots) {
  if (!may_have_arrays(roots)) return false;
  const auto reads_array = [](Expr e) { return e.op() == Op::element || e.length() > 0; };
  return std::ranges::any_of(roots, reads_array) || std::ranges::any_of(post_order(roots), reads_array);
}

size_t written_size(std::span<const Expr> roots) {
  size_t size = 0;
  for (const Expr node : post_order(roots))
    if (!is_indexing(node) && node.op() != Op::numbers) size += count_elements(node);
  return size;
}

std::vector<ArrayWriter::Part> ArrayWriter::parts_of(const Part& part) {
  const auto& [node, place] = part;
  if (node.op() == Op::array) return {{node[place]}};
  if (node.op() == Op::element) return {{node[1], place_read(node, place)}};
  std::vector<Part> parts;
  for (const Expr operand : node.operands()) parts.push_back({operand, operand.length() > 0 ? place : 0});
  return parts;
}

Expr ArrayWriter::write_out(Expr scalar) {
  Graph& graph = scalar.graph();
  if (!graph.has_arrays() || scalar.operands().empty()) return scalar;
  const auto is_written = [&](const Part& part) {
    return part.node.operands().empty() || written_.contains(part.key());
  };
  const auto value_of = [&](const Part& part) {
    if (part.node.op() == Op::numbers) return graph.constant(number_at(part.node, part.place));
    return part.node.operands().empty() ? part.node : written_.at(part.key());
  };
  std::vector<Expr> operands;
  for (std::vector<Part> pending{{scalar}}; !pending.empty();) {
    const Part part = pending.back();
    const std::vector<Part> parts = is_written(part) ? std::vector<Part>{} : parts_of(part);
    const size_t waiting = pending.size();
    std::ranges::copy_if(parts, std::back_inserter(pending), std::not_fn(is_written));
    if (pending.size() > waiting) continue;
    pending.pop_back();
    if (parts.empty()) continue;
    operands.clear();
    std::ranges::transform(parts, std::back_inserter(operands), value_of);
    written_[part.key()] = is_indexing(part.node) ? operands[0] : with_operands(part.node, operands);
    if (part.node.length() > 0 && !is_indexing(part.node) && ++operations_ > max_operations)
      throw UserError(fmt::format(
          "this job needs the model's arrays element by element, and they have more than the limit of {} "
          "operations",
          max_operations));
  }
  return value_of({scalar});
}

std::vector<Expr> write_out_arrays(std::span<const Expr> roots) {
  std::vector<Expr> written(roots.begin(), roots.end());
  if (!has_arrays(roots)) return written;
  ArrayWriter writer;
  for (Expr& root : written) root = writer.write_out(root);
  return written;
}

std::vector<Expr> rewrite_formulas(std::span<const Expr> roots, const ExprSet& variables,
                                   const RewritingPass& pass) {
  if (!may_have_arrays(roots)) return pass(roots, variables);
  const auto [formulas, places] = std::ranges::any_of(roots, &Expr::length)
                                      ? GroupedElements{{roots.begin(), roots.end()}}
                                      : group_elements(roots);
  ExprMap<Expr> meanings;
  ExprSet used_variables;
  const std::vector<Expr> hidden = rewrite(formulas, [&](Expr original, Expr rebuilt) {
    const bool is_gathered = original.op() == Op::element && original[1].op() == Op::array;
    if ((!is_gathered && original.op() != Op::array) || !is_plain_array(original)) return rebuilt;
    const Expr symbol = original.graph().symbol("array", original.length());
    meanings[symbol] = original;
    if (std::ranges::any_of((is_gathered ? original[1] : original).operands(),
                            [&](Expr item) { return variables.contains(item); }))
      used_variables.insert(symbol);
    return symbol;
  });
  for (const Expr node : post_order(hidden))
    if (variables.contains(node)) used_variables.insert(node);

  std::vector<Expr> rewritten = substitute(pass(hidden, used_variables), meanings);
  if (places.empty()) return rewritten;
  std::vector<Expr> result(roots.begin(), roots.end());
  for (size_t i = 0; i < formulas.size(); ++i)
    for (size_t k = 0; rewritten[i] != formulas[i] && k < places[i].size(); ++k)
      result[places[i][k]] = element_of(rewritten[i], k);
  return result;
}

}  // namespace odec::symbolic
