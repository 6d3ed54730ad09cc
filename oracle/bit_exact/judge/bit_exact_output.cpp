#include "oracle/bit_exact/judge/bit_exact_output.hpp"

#include "core/layout.hpp"
#include "core/text.hpp"
#include "oracle/bit_exact/judge/cell_search.hpp"
#include "oracle/bit_exact/judge/fast/fast_judge.hpp"
#include "oracle/bit_exact/judge/judge.hpp"
#include "oracle/bit_exact/models/evaluate.hpp"

namespace kernlaw::oracle {
namespace {

/// Calls visit(position, expression) on each cell in row-major order, until it returns false.
template <class Visit>
void for_each_cell(const BitExactOutput& output, Visit visit) {
  Shape at = Shape::filled(output.shape.size(), 0);
  CellExpr expr;
  const Index count = cell_count(output.shape);
  for (Index position = 0; position < count; ++position, advance(at, output.shape)) {
    output.state_cell(at, expr);
    if (!visit(position, expr)) return;
  }
}

}  // namespace

CellExpr BitExactOutput::expr_at(Index position) const {
  CellExpr expr;
  state_cell(coordinates(position, shape), expr);
  return expr;
}

Tensor BitExactOutput::cells_in(const Arithmetic& arithmetic) const {
  Tensor tensor{shape, std::vector<Word>(cell_count(shape)), {}, element};
  for_each_cell(*this, [&](Index position, const CellExpr& expr) {
    tensor.cells[position] = evaluate(expr, arithmetic);
    return true;
  });
  return tensor;
}

bool BitExactOutput::is_judged_in_bulk() const {
  constexpr Index fewest_terms = 256;
  return cell_count(shape) * terms_ >= fewest_terms && has_bulk();
}

Tensor BitExactOutput::reference() const {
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

Word BitExactOutput::reference_at(Index position) const {
  return evaluate(expr_at(position), integer_arithmetic);
}

bool BitExactOutput::accepts(Index position, Word answer, Freedoms allowed) const {
  const CellExpr expr = expr_at(position);
  return is_accepted(expr, answer, evaluate(expr, integer_arithmetic), allowed);
}

WrongCells BitExactOutput::wrong_cells(const Tensor& answer, Freedoms allowed, Search search) const {
  return search_cells(*this, answer, allowed, search);
}

/// The judge gives no bounds, only yes or no. So this asks it about answers far off, in a few of the cells.
bool BitExactOutput::is_blunt_at(const std::vector<Index>& positions, const Tensor& /*answer*/, double scale,
                                 Freedoms allowed) const {
  const Index count = std::min<Index>(positions.size(), 5);
  Index blunt = 0;
  for (Index i = 0; i < count; ++i) {
    const CellExpr expr = expr_at(positions[i * positions.size() / count]);
    const Word right = evaluate(expr, integer_arithmetic);
    const double distance = std::max<double>(std::abs(float_of(right)), scale) / 16;
    const auto admits_moved = [&](double by) {
      const Word moved = cut_to(word_of(static_cast<float>(float_of(right) + by)), element);
      return !same_number(moved, right) && admits(expr, moved, allowed);
    };
    blunt += admits_moved(distance) && admits_moved(-distance) ? 1 : 0;
  }
  return 2 * blunt > count;
}

std::string BitExactOutput::describe_permitted(Index position, Freedoms allowed) const {
  return oracle::describe_permitted(expr_at(position), allowed);
}

std::vector<WordRange> BitExactOutput::accepted_ranges(Index position, Word seen, Freedoms allowed) const {
  return admitted_ranges(expr_at(position), seen, allowed);
}

Freedoms BitExactOutput::relevant_freedoms() const {
  if (is_judged_in_bulk()) {
    // The relevant freedoms depend on a term's form alone, so one term stands for all.
    const Bulk whole = bulk();
    CellExpr expr;
    expr.form = whole.form;
    expr.element = element;
    expr.terms = {{whole.term}};
    expr.from_buffer = whole.buffer != nullptr;
    expr.count = whole.count;
    return oracle::relevant_freedoms(expr);
  }
  Freedoms relevant = freedom::none;
  // All cells but copies have one form, so the first of them decides. With a Bulk, the very first cell does.
  for_each_cell(*this, [&](Index, const CellExpr& expr) {
    relevant = oracle::relevant_freedoms(expr);
    return expr.form == CellExpr::Form::copy && !has_bulk();
  });
  return relevant;
}

// Some freedom is relevant to every form of arithmetic, so only a copy has none.
bool BitExactOutput::is_copy() const { return relevant_freedoms() == freedom::none; }

void BitExactOutput::confirm() const {
  constexpr Index most_terms = 1 << 16;
  const Index cells = cell_count(shape);
  const Index count = std::min(cells, most_terms / std::max<Index>(terms_, 1));
  CellExpr expr;
  for (Index i = 0; i < count; ++i) {
    state_cell(coordinates(i * cells / count, shape), expr);
    confirm_in_rationals(expr, evaluate(expr, integer_arithmetic));
  }
}

}  // namespace kernlaw::oracle
