// Adam's step size and epsilon at step t.
#include "oracle/arithmetic/adam.hpp"

#include "oracle/bit_exact/models/builders.hpp"

namespace kernlaw::oracle::models {

Model adam_scalars(const Call& call) {
  const auto is_beta = [](const Rational& beta) { return beta >= 0 && beta < 1; };
  const bool valid = call.index("t") > 0 && call.rational("lr") >= 0 && call.rational("eps") >= 0 &&
                     is_beta(call.rational("beta1")) && is_beta(call.rational("beta2"));
  Model model;
  if (model.refuse_if(!valid, Refusal::invalid_argument)) return model;
  for (std::size_t output = 0; output < 2; ++output) {
    model.outputs.push_back(output_of({}, [&call, output](const Shape&, CellExpr& cell) {
      cell.scalar(adam::nearest_word(adam::scalar_of(call, output)),
                  [&call, output] { return adam::in_float64(call, output); });
    }));
  }
  return model;
}

}  // namespace kernlaw::oracle::models
