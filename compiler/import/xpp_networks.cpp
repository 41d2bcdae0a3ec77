// Output i is the sum over j of weight(entry) times a signal from the source k:
//
//   conv(type, n, m, w, x)       j = -m..m,  entry = j + m,    k = i + j, mapped into 0..n-1 by the type
//   sparse(n, m, w, index, x)    j = 0..m-1, entry = i*m + j,  k = index(entry), unless that is negative
//   mmult(m, n, w, x)            j = 0..m-1, entry = i*m + j,  k = j
//
// The signal is x[k]. With `f` before the kind, the arguments end in x, x, f, and it is f(x[k], x[i]). With
// `del`, a table of delays comes before x, and it is x[k] at t - delay(entry).
#include "compiler/import/xpp_networks.h"

#include <fmt/format.h>

#include <cmath>

#include "compiler/import/xpp_tables.h"

namespace odec::importers::xpp {
namespace {

enum class Wiring { convolution, sparse, dense };
enum class Signal { plain, function, delayed };

const std::map<std::string, std::pair<Wiring, Signal>> kinds{
    {"conv", {Wiring::convolution, Signal::plain}},   {"fconv", {Wiring::convolution, Signal::function}},
    {"sparse", {Wiring::sparse, Signal::plain}},      {"fsparse", {Wiring::sparse, Signal::function}},
    {"delsparse", {Wiring::sparse, Signal::delayed}}, {"delspar", {Wiring::sparse, Signal::delayed}},
    {"mmult", {Wiring::dense, Signal::plain}},        {"fmmult", {Wiring::dense, Signal::function}},
    {"delmmult", {Wiring::dense, Signal::delayed}}};

class Builder {
 public:
  Builder(const Expression& definition, const NetworkContext& context)
      : definition_(definition), at_(definition.span), context_(context) {}

  Network build(const Expression& name, Wiring wiring, Signal signal) {
    Connection connection = wiring == Wiring::convolution ? convolution() : matrix(wiring);
    const Expression weight = table_entry(name_argument(), connection);
    Network network;
    if (wiring == Wiring::sparse) {
      connection.source = call(at_, "trunc", {table_entry(name_argument(), connection)});
      connection.exists = make_binary(Operator::greater_equal, connection.source, number(0));
      network.structure.push_back(connection.source);
    }
    const Expression term =
        make_conditional(connection.exists, weight * signal_of(signal, connection), number(0));
    if (taken_ < definition_.operands.size())
      fail(definition_.operands[taken_].span,
           fmt::format("`{}` takes only {} arguments", definition_.name, taken_));

    const Expression each_j =
        make_node(Kind::binding, at_, {number(connection.first_j), number(connection.last_j)}, j_.name);
    const Expression last = number(connection.outputs - 1);
    network.outputs = {Role::definition,
                       make_node(Kind::index, name.span,
                                 {make_node(Kind::binding, at_, {number(0), last}, i_.name)}, name.name),
                       call(at_, "sum", {make_node(Kind::comprehension, at_, {term, each_j})})};
    const Expression place = call(at_, "trunc", {i_});
    network.lookup = {name,
                      {i_},
                      make_conditional(is_between(place, last),
                                       make_node(Kind::index, at_, {place}, name.name), number(0))};
    return network;
  }

 private:
  struct Connection {
    double outputs;
    double first_j;
    double last_j;
    double entries;  // that a table needs
    Expression entry;
    Expression source;
    Expression exists;
  };

  Expression number(double value) const { return make_number(at_, value); }
  Expression is_between(const Expression& e, const Expression& last) const {
    return syntax::make_chain(at_, {number(0), e, last}, {Operator::less_equal, Operator::less_equal});
  }

  const Expression& argument() {
    if (taken_ == definition_.operands.size())
      fail(at_, fmt::format("`{}` needs more arguments", definition_.name));
    return definition_.operands[taken_++];
  }

  const Expression& name_argument() {
    const Expression& e = argument();
    if (e.kind != Kind::name) fail(e.span, "expected a name");
    return e;
  }

  double count_argument() {
    const Expression& e = argument();
    if (e.kind != Kind::number || e.number != std::floor(e.number) || e.number < 1)
      fail(e.span, "expected a whole number above 0");
    return e.number;
  }

  Connection convolution() {
    const Expression& type = argument();
    const double n = count_argument(), m = count_argument();
    Connection connection{n, -m, m, 2 * m + 1, j_ + number(m), i_ + j_, number(1)};
    Expression& k = connection.source;
    const char initial = type.span.text().front();
    if (initial == 'p') {
      k = make_binary(Operator::modulo, k, number(n));
    } else if (initial == 'e') {
      k = call(at_, "abs", {k});
      connection.exists = is_between(k, number(2 * n - 1));
      k = make_conditional(is_between(k, number(n - 1)), k, call(at_, "abs", {number(2 * n - 2) - k}));
    } else if (initial == '0' || initial == 'z') {
      connection.exists = is_between(k, number(n - 1));
    } else {
      fail(type.span, "expected `even`, `periodic` or `0`");
    }
    return connection;
  }

  Connection matrix(Wiring wiring) {
    double n = count_argument(), m = count_argument();
    if (wiring == Wiring::dense) std::swap(n, m);
    return {n, 0, m - 1, n * m, i_ * number(m) + j_, j_, number(1)};
  }

  Expression table_entry(const Expression& table, const Connection& connection) const {
    const auto size = context_.table_sizes.find(table.name);
    if (size == context_.table_sizes.end()) fail(table.span, fmt::format("`{}` is not a table", table.name));
    if (size->second < connection.entries)
      fail(table.span, fmt::format("this network needs {} values, and the table `{}` has {}",
                                   connection.entries, table.name, size->second));
    return entry_of(table, connection.entry);
  }

  Expression signal_of(Signal signal, const Connection& connection) {
    if (signal == Signal::delayed) {
      const Expression delay = table_entry(name_argument(), connection);
      return make_delayed(context_.shifted(name_argument(), connection.source), delay);
    }
    const Expression& first = name_argument();
    Expression from = context_.shifted(first, connection.source);
    if (signal == Signal::plain) return from;
    if (const Expression& second = name_argument(); second.name != first.name)
      refuse(second.span, "networks with a function of two different names",
             "XPPAUT's manual and its code disagree on which is which; write the sum with `shift`");
    const Expression to = context_.shifted(first, i_);
    const Expression& function = name_argument();
    return make_node(Kind::call, function.span, {from, to}, function.name);
  }

  const Expression& definition_;
  Span at_;
  const NetworkContext& context_;
  size_t taken_ = 0;
  // No name in a file has a dot at its start.
  Expression i_ = make_name(at_, ".i"), j_ = make_name(at_, ".j");
};

}  // namespace

Network make_network(const Expression& name, const Expression& definition, const NetworkContext& context) {
  if (definition.kind != Kind::call)
    fail(definition.span, "expected a network, such as `conv(even,51,12,w,u0)`");
  const auto kind = kinds.find(definition.name);
  if (kind == kinds.end()) refuse(definition.span, fmt::format("`{}` networks", definition.name));
  return Builder(definition, context).build(name, kind->second.first, kind->second.second);
}

}  // namespace odec::importers::xpp
