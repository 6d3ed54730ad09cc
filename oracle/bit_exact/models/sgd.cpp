// An SGD step over a tape of parameters, and the specification's inner definitions that it is built from.
#include "oracle/bit_exact/models/builders.hpp"

namespace kernlaw::oracle::models {
namespace {

bool below_zero(Word rate) { return has_sign(rate) && !is_zero(rate) && !is_nan(rate); }

/// The position of `id` in a tape whose last entry has the id count - 1. `count` must be a tape's length.
std::optional<std::size_t> place_of(const Tape& tape, Index count, Index id) {
  if (id >= count || id + tape.size() < count) return std::nullopt;
  return id + tape.size() - count;
}

std::optional<std::size_t> place_of(const Tape& tape, const Natural& count, const Natural& id) {
  const Natural place = id + tape.size() - count;
  if (id >= count || place < 0) return std::nullopt;
  return place.get_ui();
}

/// Refuses ids that name none of the autograd tape's `count` entries, or an entry that is no leaf. The
/// numbers may be machine integers or unbounded ones.
template <class Count, class List>
void check_ids(Model& model, const Tape& tape, const Count& count, const List& ids) {
  for (const auto& id : ids) {
    const std::optional<std::size_t> place = place_of(tape, count, id);
    if (!model.refuse_if(!place, Refusal::unknown_node)) {
      model.refuse_if(!tape[*place].operands.empty(), Refusal::not_leaf);
    }
  }
}

std::unique_ptr<Output> descended(const Tensor& p, Word lr, const Tensor& g, Index updates) {
  return output_of(
      *broadcast(p.shape, g.shape),
      [&p, lr, &g, updates](const Shape& at, CellExpr& cell) {
        cell.descend(cell_at(p, at), lr, cell_at(g, at), updates);
      },
      [&p, lr, &g, updates] {
        // `lr` lives in this closure, which the output keeps, so the pointer stays valid.
        const Shape space = *broadcast(p.shape, g.shape);
        const Strided rate{&lr, Shape::filled(space.size(), 0)};
        return Bulk{.form = CellExpr::Form::descend,
                    .space = space,
                    .operands = {spread_over(p, space.size()), rate, spread_over(g, space.size())},
                    .times = updates};
      });
}

/// Updates the ids in order, and stops at the first that is refused. The earlier updates are kept.
template <class Count, class List>
Model walk(const Tape& tape, Word lr, const Count& count, const List& ids) {
  Model model;
  model.outputs.reserve(tape.size());
  std::vector<Index> updates(tape.size());
  for (const auto& id : ids) {
    const std::optional<std::size_t> place = place_of(tape, count, id);
    if (model.refuse_if(!place, Refusal::unknown_node)) break;
    const Entry& entry = tape[*place];
    if (!entry.grad) continue;
    if (model.refuse_if(!broadcast(entry.value.shape, entry.grad->shape), Refusal::incompatible_broadcast))
      break;
    ++updates[*place];
  }
  for (std::size_t place = 0; place < tape.size(); ++place) {
    const Entry& entry = tape[place];
    model.outputs.push_back(updates[place] == 0 ? unchanged(entry.value)
                                                : descended(entry.value, lr, *entry.grad, updates[place]));
  }
  return model;
}

std::span<const Natural> id_of(const Call& call) { return {&call.natural("id"), 1}; }

/// The id of a tape's only entry.
constexpr std::array<Index, 1> only_id{0};

Model update(Model model, const Call& call) {
  const Tensor& p = call.tensor("p");
  const Tensor& g = call.tensor("g");
  model.refuse_if(broadcast(p.shape, g.shape) != p.shape, Refusal::incompatible_broadcast);
  if (model.refused()) return model;
  model.unusual = g.shape != p.shape;
  model.outputs.push_back(descended(p, call.word("lr"), g, 1));
  return model;
}

}  // namespace

Model rate_refusal(const Call& call) {
  Model model;
  model.refuse_if(below_zero(call.word("lr")), Refusal::invalid_learning_rate);
  return model;
}

Model leaf_refusal(const Call& call) {
  Model model;
  check_ids(model, call.tape(), Index{1}, only_id);
  return model;
}

Model refusal_at(const Call& call) {
  Model model;
  check_ids(model, call.tape(), call.natural("count"), id_of(call));
  return model;
}

Model params_refusal(const Call& call) {
  Model model;
  check_ids(model, call.tape(), call.natural("count"), call.ids("params"));
  return model;
}

Model descend_cells(const Call& call) { return update({}, call); }

Model descend(const Call& call) { return walk(call.tape(), call.word("lr"), Index{1}, only_id); }

Model descend_at(const Call& call) {
  return walk(call.tape(), call.word("lr"), call.natural("count"), id_of(call));
}

Model descend_all(const Call& call) {
  return walk(call.tape(), call.word("lr"), call.natural("count"), call.ids("params"));
}

Model sgd_update(const Call& call) { return update(rate_refusal(call), call); }

Model sgd_step(const Call& call) {
  const Tape& tape = call.tape();
  const Ids& ids = call.ids("params");
  Model model;
  check_ids(model, tape, tape.size(), ids);
  model.refuse_if(below_zero(call.word("lr")), Refusal::invalid_learning_rate);
  if (model.refused()) return model;
  model = walk(tape, call.word("lr"), tape.size(), ids);
  model.unusual = ids.empty() || std::ranges::any_of(ids, [&](Index id) {
                    return tape[id].grad && tape[id].grad->shape != tape[id].value.shape;
                  });
  return model;
}

}  // namespace kernlaw::oracle::models
