#include "oracle/bit_exact/judge/formula_output.hpp"

#include "core/layout.hpp"
#include "core/text.hpp"
#include "oracle/bit_exact/judge/cell_search.hpp"
#include "oracle/bit_exact/judge/fast/fast_judge.hpp"
#include "oracle/bit_exact/judge/judge.hpp"
#include "oracle/bit_exact/models/evaluate.hpp"

namespace kernlaw::oracle {
namespace {

/// In row-major order, until `visit` returns false.
template <class Visit>
void for_each_cell(const FormulaOutput& output, Visit visit) {
  Shape at = Shape::filled(output.shape.size(), 0);
  Formula formula;
  const Index count = cell_count(output.shape);
  for (Index position = 0; position < count; ++position, advance(at, output.shape)) {
    output.state_cell(at, formula);
    if (!visit(position, formula)) return;
  }
}

}  // namespace

Formula FormulaOutput::formula_at(Index position) const {
  Formula formula;
  state_cell(coordinates(position, shape), formula);
  return formula;
}

Tensor FormulaOutput::cells_in(const Arithmetic& arithmetic) const {
  Tensor tensor{shape, std::vector<Word>(cell_count(shape)), {}, element};
  for_each_cell(*this, [&](Index position, const Formula& formula) {
    tensor.cells[position] = evaluate(formula, arithmetic);
    return true;
  });
  return tensor;
}

bool FormulaOutput::is_judged_in_bulk() const {
  constexpr Index fewest_terms = 256;
  return cell_count(shape) * terms_ >= fewest_terms && has_bulk();
}

Tensor FormulaOutput::reference() const {
  if (!is_judged_in_bulk()) return cells_in(integer_arithmetic);
  Tensor tensor{shape, fast::reference_cells(bulk()), {}, element};
  for (const Index position : recheck_sample(*this)) {
    const Word exact = reference_at(position);
    if (tensor.cells[position] != exact) {
      throw std::logic_error("the fast judge gives " + hex(tensor.cells[position]) +
                             " where the oracle's integers give " + hex(exact));
    }
  }
  return tensor;
}

Word FormulaOutput::reference_at(Index position) const {
  return evaluate(formula_at(position), integer_arithmetic);
}

bool FormulaOutput::accepts(Index position, Word answer, Freedoms allowed) const {
  const Formula formula = formula_at(position);
  return is_accepted(formula, answer, evaluate(formula, integer_arithmetic), allowed);
}

WrongCells FormulaOutput::wrong_cells(const Tensor& answer, Freedoms allowed, Search search) const {
  return search_cells(*this, answer, allowed, search);
}

/// The judge only says yes or no, so a sample of the cells is asked about answers that are plainly wrong.
bool FormulaOutput::is_blunt_at(const std::vector<Index>& positions, const Tensor& /*answer*/, double scale,
                                Freedoms allowed) const {
  const Index count = std::min<Index>(positions.size(), 5);
  Index blunt = 0;
  for (Index i = 0; i < count; ++i) {
    const Formula formula = formula_at(positions[i * positions.size() / count]);
    const Word right = evaluate(formula, integer_arithmetic);
    const double distance = std::max<double>(std::abs(float_of(right)), scale) / 16;
    const auto admits_moved = [&](double by) {
      const Word moved = cut_to(word_of(static_cast<float>(float_of(right) + by)), element);
      return !same_number(moved, right) && admits(formula, moved, allowed);
    };
    blunt += admits_moved(distance) && admits_moved(-distance) ? 1 : 0;
  }
  return 2 * blunt > count;
}

std::string FormulaOutput::permitted_in_words(Index position, Freedoms allowed) const {
  return oracle::permitted_in_words(formula_at(position), allowed);
}

std::vector<WordRange> FormulaOutput::accepted_ranges(Index position, Word seen, Freedoms allowed) const {
  return admitted_ranges(formula_at(position), seen, allowed);
}

Freedoms FormulaOutput::relevant_freedoms() const {
  if (is_judged_in_bulk()) {
    // One term is as good as the millions that a cell may have.
    const Bulk whole = bulk();
    Formula formula;
    formula.form = whole.form;
    formula.element = element;
    formula.terms = {{whole.term}};
    formula.from_buffer = whole.buffer != nullptr;
    formula.count = whole.count;
    return oracle::relevant_freedoms(formula);
  }
  Freedoms relevant = freedom::none;
  // The cells that are not copies all have one form, so the first of them stands for the rest.
  // An output with a bulk has one form in every cell, so its first cell decides even if that is a copy.
  for_each_cell(*this, [&](Index, const Formula& formula) {
    relevant = oracle::relevant_freedoms(formula);
    return formula.form == Formula::Form::copy && !has_bulk();
  });
  return relevant;
}

// Some freedom acts on every form of arithmetic.
bool FormulaOutput::is_copy() const { return relevant_freedoms() == freedom::none; }

void FormulaOutput::confirm() const {
  constexpr Index most_terms = 1 << 16;
  const Index cells = cell_count(shape);
  const Index count = std::min(cells, most_terms / std::max<Index>(terms_, 1));
  Formula formula;
  for (Index i = 0; i < count; ++i) {
    state_cell(coordinates(i * cells / count, shape), formula);
    confirm_in_rationals(formula, evaluate(formula, integer_arithmetic));
  }
}

}  // namespace kernlaw::oracle
