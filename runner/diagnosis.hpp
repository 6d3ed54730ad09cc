// Which freedoms explain a law's failures.
#pragma once

#include <bitset>

#include "laws/property.hpp"
#include "oracle/freedoms.hpp"

namespace kernlaw {

/// The order of explanations: the smaller first, and of two such the one with the earlier freedom.
bool is_preferred(Freedoms a, Freedoms b);

/// The sets of further freedoms under which every case so far passes.
class Explanations {
 public:
  Explanations() { viable_.set(); }
  /// Those sets that hold one of `least`.
  explicit Explanations(const std::vector<Freedoms>& least);

  /// Takes in a case that has just failed under `allowed`. If no freedom explains it, gives how it fails
  /// under all of them, which shows the fault and not some harmless departure beside it.
  std::optional<Failure> add(const Property& property, Probe& probe, const Call& input, Freedoms allowed);
  void add(const Explanations& other) { viable_ &= other.viable_; }

  /// The set that is preferred to all others. None if there is no set.
  Freedoms smallest() const;
  /// The sets from which no freedom can be taken.
  std::vector<Freedoms> least() const;

 private:
  std::bitset<all_freedoms + 1> viable_;
};

}  // namespace kernlaw
