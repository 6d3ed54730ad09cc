// The outputs of a reference: the intervals of its recorded steps, for as long as they hold its true values.
#include <fmt/format.h>

#include <set>

#include "core/text.hpp"
#include "core/unregistered.hpp"
#include "oracle/cores.hpp"
#include "oracle/intervals/formula_output.hpp"
#include "oracle/intervals/interval_output.hpp"
#include "oracle/intervals/screening.hpp"
#include "oracle/reference/selection_output.hpp"

namespace kernlaw::oracle::intervals {
namespace {

/// The comment that ends the line of that byte. Empty if it has none.
std::string comment_after(const std::string& text, std::size_t at) {
  const std::size_t mark = text.find_first_of("#\r\n", at);
  if (mark == std::string::npos || text[mark] != '#') return "";
  const std::size_t start = std::min(text.find_first_not_of(' ', mark + 1), text.size());
  return text.substr(start, text.find_first_of("\r\n", start) - start);
}

bool is_arithmetic(const formulas::Node& node) {
  using enum formulas::Op;
  return node.is_sum() || info_of(node.op).is_math() || node.op == add || node.op == subtract ||
         node.op == multiply || node.op == divide || node.op == square;
}

class RecordedOutput final : public IntervalOutput {
 public:
  RecordedOutput(std::shared_ptr<const Recording> recording, std::unique_ptr<const RecordedCells> cells,
                 std::shared_ptr<Tiers> tiers, std::size_t definition)
      : IntervalOutput(cells->own.shape, std::move(tiers), definition, cells.get()),
        recording_(std::move(recording)),
        cells_(std::move(cells)) {
    element = cells_->own.element;
  }

  Tensor reference() const override {
    Tensor rounded{shape, std::vector<Word>(cells_->own.cells.size()), {}, element};
    for (Index cell = 0; cell < rounded.cells.size(); ++cell) rounded.cells[cell] = cells_->true_word(cell);
    return rounded;
  }

  Word reference_at(Index position) const override { return cells_->true_word(position); }

  bool accepts(Index position, Word answer, Freedoms allowed) const override {
    return of_one_cell(allowed, [&] { return IntervalOutput::accepts(position, answer, allowed); });
  }

  bool is_plainly_wrong(Index position, Word answer, Freedoms allowed) const override {
    return of_one_cell(allowed, [&] { return IntervalOutput::is_plainly_wrong(position, answer, allowed); });
  }

  WrongCells wrong_cells(const Tensor& answer, Freedoms allowed, Search search) const override {
    WrongCells wrong = while_trusted([&] { return IntervalOutput::wrong_cells(answer, allowed, search); });
    is_screened_ = true;
    wrong.accuracy.distrusted = is_distrusted_ ? 1 : 0;
    return wrong;
  }

  std::string describe_permitted(Index position, Freedoms allowed) const override {
    return of_one_cell(allowed, [&] { return IntervalOutput::describe_permitted(position, allowed); });
  }

  std::vector<WordRange> accepted_ranges(Index position, Word seen, Freedoms allowed) const override {
    return of_one_cell(allowed, [&] { return IntervalOutput::accepted_ranges(position, seen, allowed); });
  }

  Freedoms relevant_freedoms() const override {
    // With one row or one column, a matrix product looks like any other sum in the graph.
    const Freedoms of_products = recording_->op_freedoms & freedom::tf32;
    return (tiers_ ? IntervalOutput::relevant_freedoms() | of_products : freedom::none) |
           (cells_->may_overflow_float16() ? freedom::half_overflow : freedom::none);
  }

  std::vector<std::string> lines_using(Freedoms freedoms) const override {
    if (!tiers_) return {};
    const formulas::Program& program = tiers_->program;
    std::vector<bool> is_needed(definition_ + 1);
    is_needed[definition_] = true;
    std::set<std::size_t> places;
    for (std::size_t i = definition_ + 1; i-- > 0;) {
      if (!is_needed[i]) continue;
      const formulas::Node& value = program.definitions[i].value;
      if ((freedoms & freedom::half_steps) != 0 && is_arithmetic(value)) places.insert(value.at);
      for_each_node(value, [&](const formulas::Node& node) {
        if (node.op == formulas::Op::defined) is_needed[node.which] = true;
        if ((freedoms_acting_on(node) & freedoms) != 0) places.insert(node.at);
        if ((freedoms & freedom::fp8_sums) != 0 && node.is_matrix_product()) places.insert(node.at);
        if ((freedoms & freedom::half_steps) == 0 || node.op == formulas::Op::cast) return;
        // These are the steps that the reference does not store in 16 bits.
        for (const formulas::Node& operand : node.operands) {
          if (is_arithmetic(operand)) places.insert(operand.at);
        }
      });
    }
    std::vector<std::string> lines;
    std::set<std::string> seen{""};
    for (const std::size_t at : places) {
      std::string line = comment_after(program.source->text, at);
      if (seen.insert(line).second) lines.push_back(std::move(line));
    }
    return lines;
  }

  std::string line_of_largest_step() const override {
    if (!tiers_) return {};
    const fast::DefaultFloatMode float_mode;
    FastTier tier(tiers_->call, tiers_->sizes, {.element = tiers_->element, .scale = 0},
                  SumBound::worst_case);
    std::pair<double, std::size_t> largest{0, std::string::npos};
    tier.set_hook([&](FastTier&, const formulas::Node& node, FastTier::Scope&, IntervalArray& array) {
      for (Index cell = 0; is_arithmetic(node) && cell < array.cells; ++cell) {
        const double size = std::abs(array.ends.high[cell]);
        if (std::isfinite(size) && size > largest.first) largest = {size, node.at};
      }
    });
    const UsingEveryCore one_core(1);  // The hook is not safe on several threads.
    tier.for_each_tile_of(definition_, [](Index, const Box&, IntervalArray&) {});
    return comment_after(tiers_->program.source->text, largest.second);
  }

  /// The true values are PyTorch's, and every search holds the intervals to them.
  void confirm() const override {}

 private:
  /// Asks again, with no graph, if the query finds a true value outside its interval.
  template <class Query>
  std::invoke_result_t<Query> while_trusted(const Query& query) const {
    try {
      return query();
    } catch (const TruthOutside&) {
      tiers_.reset();
      is_distrusted_ = true;
      return query();
    }
  }

  /// One cell's interval counts only once the others have been seen to hold their true values.
  template <class Query>
  std::invoke_result_t<Query> of_one_cell(Freedoms allowed, const Query& query) const {
    if (tiers_ && !is_screened_) wrong_cells(cells_->own, allowed, Search::first);
    return while_trusted(query);
  }

  const std::shared_ptr<const Recording> recording_;
  const std::unique_ptr<const RecordedCells> cells_;
  mutable bool is_screened_ = false;
  mutable bool is_distrusted_ = false;
};

/// Null if there is no graph, or it is too large to judge by.
std::shared_ptr<Tiers> tiers_of(const Recording& recording) {
  if (!recording.graph) return nullptr;
  std::variant<formulas::Sizes, formulas::Misfit> sizes = formulas::sizes_of(*recording.graph);
  if (const auto* misfit = std::get_if<formulas::Misfit>(&sizes))
    throw std::logic_error("a reference's graph does not fit its arguments: " + misfit->cause);
  KeepingPlan plan(formulas::program_of(*recording.graph->operation), std::get<formulas::Sizes>(sizes));
  // Such a plan would take minutes, or over 2 GiB.
  if (plan.work > formulas::most_work_in_a_call || plan.peak_cells > 0x1p27) return nullptr;
  return std::make_shared<Tiers>(*recording.graph, std::move(std::get<formulas::Sizes>(sizes)),
                                 recording.working, inner_scale, std::move(plan));
}

}  // namespace

Model recorded_model(std::shared_ptr<const Recording> recording) {
  const std::shared_ptr<Tiers> tiers = tiers_of(*recording);
  Model model;
  std::size_t results = 0;
  for (std::size_t i = 0; i < recording->own.size(); ++i) {
    if (const Selection* selection = recording->selection_in(i)) {
      model.outputs.push_back(selection_output(recording, *selection));
      continue;
    }
    auto cells = std::make_unique<const RecordedCells>(*recording, i);
    const bool is_in_graph = tiers && recording->needs_graph(i);
    const std::size_t definition = is_in_graph ? tiers->program.outputs.at(results++) : 0;
    if (is_in_graph && tiers->sizes.shape_of(tiers->program.definitions[definition]) != cells->own.shape)
      throw std::logic_error(fmt::format("a reference's graph does not give output {} its shape, {}", i,
                                         show(cells->own.shape)));
    model.outputs.push_back(std::make_unique<RecordedOutput>(recording, std::move(cells),
                                                             is_in_graph ? tiers : nullptr, definition));
  }
  if (tiers && results != tiers->program.outputs.size())
    throw std::logic_error("a reference's graph has more results than the reference");
  // The forks were found under the freedoms of the run that recorded them.
  model.disagreement = [recording](const std::vector<Tensor>& answers, Freedoms) {
    return find_disagreement(recording->forks, answers);
  };
  return model;
}

std::optional<std::array<Tensor, 2>> bounds_of_result(const Recording& recording, Freedoms allowed) {
  const std::shared_ptr<Tiers> tiers = tiers_of(recording);
  if (!tiers) return std::nullopt;
  const fast::DefaultFloatMode float_mode;
  const std::size_t definition = tiers->program.outputs.at(0);
  return ends_of(tiers->unscaled(allowed), definition,
                 tiers->sizes.shape_of(tiers->program.definitions[definition]));
}

std::shared_ptr<const Operation> recorded_operation(formulas::Source source) {
  const auto shared = std::make_shared<const formulas::Source>(std::move(source));
  std::vector<formulas::syntax::Formula> written = formulas::syntax::parse(*shared);
  if (written.size() > 1) shared->fail(written[1].name.at, "a recording is one operation");
  const auto program = std::make_shared<formulas::Program>(
      formulas::checked(std::move(written[0]), shared, formulas::Origin::recorded));
  // Only advice on a written formula reads the statements again, and they are larger than the graph.
  program->written.statements = std::vector<formulas::syntax::Statement>();
  return unregistered_operation({program->name(), program->parameters, program->results, program});
}

}  // namespace kernlaw::oracle::intervals
