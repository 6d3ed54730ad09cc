#include "oracle/judge.hpp"

#include "core/layout.hpp"
#include "oracle/evaluate.hpp"

namespace kernlaw::oracle {

std::vector<Index> wrong_cells(const Output& output, const Tensor& answer, Freedoms /*allowed*/) {
  std::vector<Index> wrong;
  Shape at = Shape::filled(output.shape.size(), 0);
  Formula formula;
  for (Index position = 0; position < answer.cells.size(); ++position, advance(at, output.shape)) {
    output.formula(at, formula);
    const Word got = answer.cells[position];
    const Word right = evaluate(formula, integer_arithmetic);
    if (got == right) continue;
    if (formula.form == Formula::Form::copy || got == poison_word || !same_number(got, right)) {
      wrong.push_back(position);
    }
  }
  return wrong;
}

std::string permitted_in_words(const Output&, Index, Freedoms) { return {}; }

Freedoms relevant_freedoms(const Model&) { return freedom::check_order | freedom::refuse_unusual; }

}  // namespace kernlaw::oracle
