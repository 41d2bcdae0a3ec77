#pragma once

#include <random>
#include <string>
#include <vector>

namespace odec::test {

// Seeded draws. The standard fixes the engine's numbers, but not what its distributions make of them.
class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}

  double between(double low, double high) { return low + (high - low) * (engine_() % 1000) / 1000; }
  bool chance(double probability) { return between(0, 1) < probability; }
  double sign() { return chance(0.5) ? 1 : -1; }
  template <class T = std::string>
  T one_of(const std::vector<T>& choices) {
    return choices[engine_() % choices.size()];
  }

 private:
  std::mt19937 engine_;
};

// How many draws a random test makes: `usual`, unless ODEC_DRAWS asks for a longer search.
inline int draws(int usual) {
  const char* const wanted = std::getenv("ODEC_DRAWS");
  return wanted == nullptr ? usual : std::stoi(wanted);
}

}  // namespace odec::test
