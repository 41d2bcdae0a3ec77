#include "compiler/import/mathml.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>

namespace odec::importers {
namespace {

using xml::Element;
using Operands = std::vector<Expression>;

// The value that SBML Level 3 fixes for it.
constexpr double avogadro = 6.02214179e23;

template <class T>
using ByName = std::map<std::string, T, std::less<>>;

const ByName<double> constants{{"pi", std::numbers::pi},
                               {"exponentiale", std::numbers::e},
                               {"true", 1},
                               {"false", 0},
                               {"infinity", HUGE_VAL},
                               {"notanumber", NAN}};

// With the operand that changes nothing.
const ByName<std::pair<Operator, double>> folds{{"plus", {Operator::add, 0}},
                                                {"times", {Operator::multiply, 1}},
                                                {"and", {Operator::logical_and, 1}},
                                                {"or", {Operator::logical_or, 0}}};

const ByName<Operator> relations{{"eq", Operator::equal},   {"neq", Operator::not_equal},
                                 {"lt", Operator::less},    {"leq", Operator::less_equal},
                                 {"gt", Operator::greater}, {"geq", Operator::greater_equal}};

const ByName<Operator> binary_operators{
    {"minus", Operator::subtract}, {"divide", Operator::divide}, {"power", Operator::power}};

// Built in, or in stdlib/math.ode. The inverses of the last twelve are `arc…` in MathML and `a…` here.
const std::set<std::string, std::less<>> functions{
    "abs", "exp", "floor", "min", "max",  "factorial", "quotient", "rem",  "implies", "sin", "cos",
    "tan", "sec", "csc",   "cot", "sinh", "cosh",      "tanh",     "sech", "csch",    "coth"};

std::optional<std::string> our_function(const std::string& name) {
  if (name == "ln") return "log";
  if (name == "ceiling") return "ceil";
  if (name.starts_with("arc") && functions.contains(name.substr(3))) return "a" + name.substr(3);
  return functions.contains(name) ? std::optional(name) : std::nullopt;
}

double read_number(const Element& cn) {
  const std::string type = cn.attribute("type");
  if (cn.number("base").value_or(10) != 10) refuse(cn.span, "numbers in other bases than 10");
  const std::string_view text = trimmed(cn.text);
  const size_t gap = std::min(text.find_first_of(" \t\r\n"), text.size());
  const std::string_view first = text.substr(0, gap), second = trimmed(text.substr(gap));
  std::optional<double> value = parse_number(text);
  if (!second.empty() && type == "e-notation") value = parse_number(fmt::format("{}e{}", first, second));
  if (type == "rational" && parse_number(first) && parse_number(second))
    value = *parse_number(first) / *parse_number(second);
  if (!value) fail(cn.span, fmt::format("`{}` is not a number", text));
  return *value;
}

class MathReader {
 public:
  explicit MathReader(const Vocabulary& vocabulary) : vocabulary_(vocabulary) {}

  Expression read(const Element& element) {
    const std::string& name = element.name;
    if (name == "apply") return apply(element);
    if (name == "ci") return vocabulary_.name(std::string(trimmed(element.text)), element.span);
    if (name == "cn") return make_number(element.span, read_number(element));
    if (name == "piecewise") return piecewise(element);
    if (name == "semantics") return content(element);
    if (constants.contains(name)) return make_number(element.span, constants.at(name));
    if (name == "csymbol" && symbol_of(element) == "time") return make_name(element.span, "t");
    if (name == "csymbol" && symbol_of(element) == "avogadro") return make_number(element.span, avogadro);
    refuse_element(element);
  }

 private:
  [[noreturn]] static void refuse_element(const Element& element) {
    if (element.name != "csymbol")
      fail(element.span, fmt::format("MathML's <{}> is not supported here", element.name));
    fail(element.span, fmt::format("the symbol `{}` is not supported here", symbol_of(element)));
  }

  static void require_operands(const Element& element, size_t found, size_t wanted) {
    if (found != wanted)
      fail(element.span, fmt::format("<{}> takes {} operand{}, not {}", element.name, wanted,
                                     wanted == 1 ? "" : "s", found));
  }

  Expression content(const Element& wrapper) {
    if (wrapper.children.empty()) fail(wrapper.span, fmt::format("<{}> is empty", wrapper.name));
    return read(wrapper.children.front());
  }

  Expression piecewise(const Element& element) {
    Operands operands;
    for (const Element* piece : element.all("piece")) {
      require_operands(*piece, piece->children.size(), 2);
      operands.push_back(read(piece->children[1]));
      operands.push_back(read(piece->children[0]));
    }
    const Element* otherwise = element.child("otherwise");
    operands.push_back(otherwise ? content(*otherwise) : make_number(element.span, NAN));
    return make_node(Kind::conditional, element.span, std::move(operands));
  }

  Expression apply(const Element& element) {
    if (element.children.empty()) fail(element.span, "<apply> is empty");
    const Element& head = element.children.front();
    Operands operands;
    for (const Element& child : std::span(element.children).subspan(1))
      if (child.name != "bvar" && child.name != "degree" && child.name != "logbase")
        operands.push_back(read(child));
    if (head.name == "diff" || head.name == "root" || head.name == "log") {
      require_operands(head, operands.size(), 1);
      return qualified(element, std::move(operands));
    }
    // Files in use wrap a value in an <apply> of its own.
    const bool is_value = head.name == "piecewise" || head.name == "apply" || head.name == "cn" ||
                          constants.contains(head.name);
    return is_value && operands.empty() ? read(head) : operate(head, std::move(operands));
  }

  Expression qualified(const Element& element, Operands operands) {
    const Element& head = element.children.front();
    if (head.name == "diff") return derivative(element, operands.front());
    const bool is_root = head.name == "root";
    const Element* qualifier = element.child(is_root ? "degree" : "logbase");
    operands.push_back(qualifier ? content(*qualifier) : make_number(head.span, is_root ? 2 : 10));
    return make_node(Kind::library_call, head.span, std::move(operands), is_root ? "root" : "log_base");
  }

  Expression derivative(const Element& element, const Expression& subject) {
    if (!vocabulary_.derivative) refuse_element(element.children.front());
    const Element* bound = element.child("bvar");
    if (!bound || !bound->child("ci")) fail(element.span, "a derivative needs a <bvar> with a <ci>");
    for (const Element* degree : {bound->child("degree"), element.child("degree")})
      if (degree && content(*degree).number != 1) refuse(degree->span, "higher derivatives");
    return vocabulary_.derivative(subject, read(*bound->child("ci")));
  }

  static Expression operate(const Element& head, Operands operands) {
    const std::string& name = head.name;
    const Span& span = head.span;
    if (name == "ci")
      return make_node(Kind::call, span, std::move(operands), std::string(trimmed(head.text)));
    if (const auto function = our_function(name))
      return make_node(Kind::library_call, span, std::move(operands), *function);
    if (folds.contains(name) || name == "xor") return fold(head, std::move(operands));
    if (relations.contains(name)) {
      if (operands.size() < 2) return make_number(span, 1);
      std::vector operators(operands.size() - 1, relations.at(name));
      return make_chain(span, std::move(operands), std::move(operators));
    }
    if (name == "csymbol" && symbol_of(head) == "delay") {
      require_operands(head, operands.size(), 2);
      return make_delayed(std::move(operands[0]), operands[1]);
    }
    const bool is_rate = name == "csymbol" && symbol_of(head) == "rateOf";
    if (name == "not" || is_rate || (name == "minus" && operands.size() == 1)) {
      require_operands(head, operands.size(), 1);
      return make_unary(is_rate         ? Kind::prime
                        : name == "not" ? Kind::logical_not
                                        : Kind::negate,
                        span, std::move(operands[0]));
    }
    if (!binary_operators.contains(name)) refuse_element(head);
    require_operands(head, operands.size(), 2);
    return make_binary(binary_operators.at(name), std::move(operands[0]), std::move(operands[1]));
  }

  static Expression fold(const Element& head, Operands operands) {
    const bool is_xor = head.name == "xor";
    if (operands.size() < 2)
      operands.resize(2, make_number(head.span, is_xor ? 0 : folds.at(head.name).second));
    Expression result = std::move(operands.front());
    for (Expression& operand : std::span(operands).subspan(1))
      result = is_xor
                   ? make_node(Kind::library_call, head.span, {std::move(result), std::move(operand)}, "xor")
                   : make_binary(folds.at(head.name).first, std::move(result), std::move(operand));
    return result;
  }

  const Vocabulary& vocabulary_;
};

}  // namespace

std::string symbol_of(const Element& csymbol) {
  const std::string address = csymbol.required("definitionURL");
  return address.substr(address.rfind('/') + 1);
}

const Element* formula_in(const Element* element) {
  while (element && (element->name == "math" || element->name == "semantics"))
    element = element->children.empty() ? nullptr : &element->children.front();
  return element;
}

Expression read_mathml(const Element& formula, const Vocabulary& vocabulary) {
  return MathReader(vocabulary).read(formula);
}

}  // namespace odec::importers
