// A seeded call of a formula, and what a failure needs to say about it.
#pragma once

#include <gtest/gtest.h>

#include <sstream>

#include "core/text.hpp"
#include "draws.hpp"
#include "oracle/model.hpp"

namespace kernlaw::oracle::intervals {

struct Trial {
  Trial(Draws& draws, const Operation& operation, const std::vector<Index>& extents, double most_work)
      : program(formulas::program_of(operation)),
        element(bit_exact_dtypes[draws.below(bit_exact_dtypes.size())]),
        allowed(drawn_freedoms(draws)),
        is_nasty(draws.one_in(2)),
        sizes(drawn_sizes(draws, program, extents, most_work)),
        call(drawn_call(draws, operation, sizes, element, is_nasty)),
        model(model_of(call)) {}

  /// There, nearly every cell should be judged sharply.
  bool is_plain() const { return !is_nasty && allowed == freedom::none; }

  std::string described(Index seed) const {
    std::ostringstream text;
    text << "seed " << seed << ", " << name_of(element) << ", freedoms 0x" << std::hex << allowed << "\n"
         << program.text << show(call).substr(0, 1500);
    return text.str();
  }

  const formulas::Program& program;
  const Element element;
  const Freedoms allowed;
  const bool is_nasty;
  const formulas::Sizes sizes;
  const Call call;
  const Model model;
};

inline const std::vector<const Operation*>& shipped_operations() {
  static const std::vector<const Operation*> shipped = [] {
    std::vector<const Operation*> found;
    for (const Operation* operation : all_operations()) {
      if (is_formula(*operation) && is_shipped(formulas::program_of(*operation))) found.push_back(operation);
    }
    return found;
  }();
  return shipped;
}

}  // namespace kernlaw::oracle::intervals
