// The expression graph. Equal expressions are one node, so comparing handles compares structure.
#pragma once

#include <ankerl/unordered_dense.h>

#include <cmath>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "compiler/symbolic/op.h"

namespace odec::symbolic {

class Graph;
struct Matrix;
struct Node;

// A handle to an immutable node. It is valid as long as its graph is.
class Expr {
 public:
  Expr() = default;  // null
  explicit operator bool() const { return node_ != nullptr; }
  bool operator==(const Expr&) const = default;

  Graph& graph() const;
  Op op() const;
  std::span<const Expr> operands() const;
  Expr operator[](size_t index) const { return operands()[index]; }
  std::optional<double> constant() const;
  bool is(double value) const { return constant() == value; }
  size_t length() const;                    // 0 for a scalar
  std::span<const double> numbers() const;  // of Op::numbers
  bool is_condition() const { return info(op()).kind == OpKind::condition; }
  const std::string& name() const;  // of a symbol
  // Follows from the structure alone, so an order by it does not depend on the order of construction.
  std::uint64_t hash() const;
  // Counts the graph's nodes in the order of construction.
  std::uint32_t number() const;

 private:
  friend class Graph;
  friend struct ExprHash;
  explicit Expr(const Node* node) : node_(node) {}
  const Node* node_ = nullptr;
};

struct Node {
  Graph* graph;
  Op op;
  int arity;
  std::array<Expr, 3> operands;
  double value;  // for Op::numbers and Op::array, which of the graph's lists it has
  const std::string* name;
  std::uint64_t hash;
  std::uint32_t number;
  std::uint32_t length;
};

inline Graph& Expr::graph() const { return *node_->graph; }
inline Op Expr::op() const { return node_->op; }
inline size_t Expr::length() const { return node_->length; }
inline const std::string& Expr::name() const { return *node_->name; }
inline std::uint64_t Expr::hash() const { return node_->hash; }
inline std::uint32_t Expr::number() const { return node_->number; }
inline std::optional<double> Expr::constant() const {
  return op() == Op::constant ? std::optional(node_->value) : std::nullopt;
}

class Graph {
 public:
  Graph() = default;
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  Expr constant(double value);
  // A new symbol on every call; the name is for display.
  Expr symbol(std::string name, size_t length = 0);
  // Neither list is empty. Either gives a scalar if all elements are the same.
  Expr numbers(std::vector<double> values);
  Expr array(std::span<const Expr> items);
  // Folds constants and applies only identities that hold in IEEE arithmetic for every value, up to the sign
  // of zero. A number in the place of a condition means "is not 0".
  Expr apply(Op op, std::span<const Expr> operands);
  size_t size() const { return nodes_.size(); }
  bool has_arrays() const { return !number_lists_.empty() || !item_lists_.empty(); }

  std::vector<std::shared_ptr<const Matrix>> matrices;  // those that Op::dot refers to

 private:
  friend class Expr;
  struct NodeHash {
    size_t operator()(const Node* node) const { return node->hash; }
  };
  struct SameNode {
    bool operator()(const Node* a, const Node* b) const;
  };
  Expr intern(const Node& node);
  const Node* add(Node node);
  template <class Item>
  Expr intern_list(Op op, std::deque<std::vector<Item>>& lists, std::vector<Item> list, std::uint64_t hash);
  Expr fold(Op op, std::span<const Expr> literals);
  Expr simpler_element(Expr index, Expr array);

  std::deque<Node> nodes_;
  std::deque<std::string> names_;
  std::deque<std::vector<double>> number_lists_;
  std::deque<std::vector<Expr>> item_lists_;
  ankerl::unordered_dense::set<const Node*, NodeHash, SameNode> interned_;
};

inline std::span<const Expr> Expr::operands() const {
  if (op() == Op::array) return graph().item_lists_[static_cast<size_t>(node_->value)];
  return std::span(node_->operands).first(node_->arity);
}
inline std::span<const double> Expr::numbers() const {
  return graph().number_lists_[static_cast<size_t>(node_->value)];
}

template <class... Rest>
Expr apply(Op op, Expr first, Rest... rest) {
  return first.graph().apply(op, std::array<Expr, 1 + sizeof...(rest)>{first, rest...});
}

inline Expr operator-(Expr a) { return apply(Op::negate, a); }
inline Expr operator+(Expr a, Expr b) { return apply(Op::add, a, b); }
inline Expr operator-(Expr a, Expr b) { return apply(Op::subtract, a, b); }
inline Expr operator*(Expr a, Expr b) { return apply(Op::multiply, a, b); }
inline Expr operator/(Expr a, Expr b) { return apply(Op::divide, a, b); }
inline Expr operator+(Expr a, double b) { return a + a.graph().constant(b); }
inline Expr operator-(Expr a, double b) { return a - a.graph().constant(b); }
inline Expr operator*(Expr a, double b) { return a * a.graph().constant(b); }
inline Expr operator/(Expr a, double b) { return a / a.graph().constant(b); }
inline Expr operator+(double a, Expr b) { return b.graph().constant(a) + b; }
inline Expr operator-(double a, Expr b) { return b.graph().constant(a) - b; }
inline Expr operator*(double a, Expr b) { return b.graph().constant(a) * b; }
inline Expr operator/(double a, Expr b) { return b.graph().constant(a) / b; }

// Whether a literal keeps its digits in either precision.
inline bool is_normal_in_f32(double value) { return std::isnormal(static_cast<float>(value)); }

struct ExprHash {
  size_t operator()(Expr e) const { return std::hash<const Node*>{}(e.node_); }
};
// Both keep the order of insertion. A reference into a map outlasts later insertions.
template <class T>
using ExprMap = ankerl::unordered_dense::segmented_map<Expr, T, ExprHash>;
using ExprSet = ankerl::unordered_dense::set<Expr, ExprHash>;

}  // namespace odec::symbolic
