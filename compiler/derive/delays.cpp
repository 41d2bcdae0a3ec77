#include "compiler/derive/delays.h"

namespace odec::derive {

using symbolic::Expr;

std::vector<Expr> Delays::piece_symbols() const {
  std::vector<Expr> symbols;
  for (const Lag& lag : std::span(lags).first(varying)) symbols.insert(symbols.end(), {lag.from, lag.until});
  return symbols;
}

std::vector<Expr*> Delays::expressions() {
  std::vector<Expr*> found;
  for (Tap& tap : taps) found.push_back(&tap.signal);
  for (Lag& lag : lags) found.insert(found.end(), {&lag.time, &lag.length, &lag.slack});
  for (Expr& lead : leads) found.push_back(&lead);
  return found;
}

}  // namespace odec::derive
