#include "generators/families/sgd.hpp"

#include "core/word.hpp"
#include "generators/draw/ranges.hpp"

namespace kernlaw::gen {
namespace {

Word draw_rate(Draw& draw, Rate rate) {
  // A fixed rate that is not of the kind wanted is changed below, and the case is drawn again.
  const std::optional<Scalar> fixed = fixed_value<Scalar>(draw.scope.limits, "lr");
  const Word word = fixed ? fixed->word : draw.rate();
  if (rate == Rate::any && !draw.one_in(3)) rate = Rate::accepted;
  if (rate == Rate::refused) return is_nan(word) || is_zero(word) ? sign_bit | 1U : word | sign_bit;
  return rate == Rate::any || is_nan(word) || is_zero(word) ? word : magnitude(word);
}

/// Now and then makes p the rounded lr * g, so that what is left shows whether the product was rounded.
void maybe_cancel(Draw& draw, Tensor& p, const Tensor& g, Word lr) {
  if (p.shape != g.shape || !draw.one_in(8)) return;
  for (std::size_t i = 0; i < p.cells.size(); ++i) {
    const Word product = word_of(float_of(lr) * float_of(g.cells[i]));
    if (is_finite(product)) p.cells[i] = cut_to(product, p.element);
  }
}

Entry draw_entry(Draw& draw, Index id, Slot slot, bool leaf, Word lr) {
  if (slot == Slot::any) slot = draw.one_in(8) ? Slot::clashing : Slot::usable;
  const bool unset =
      slot == Slot::unset || ((slot == Slot::alike || slot == Slot::usable) && draw.size < Size::large &&
                              draw.target == nullptr && draw.one_in(4));
  Shape value = draw.shape("tape");
  Shape grad = value;
  if (slot == Slot::clashing) {
    std::tie(value, grad) = clashing_shapes(draw, "tape");
  } else if (!keeps_one_shape(draw) &&
             (slot == Slot::broadcasting ? !draw.one_in(3) : slot == Slot::usable && draw.one_in(4))) {
    grad = draw.broadcastable(value);
    const Shape smaller = draw.one_in(2) ? draw.broadcastable(value) : value;
    if (draw.target == nullptr && places_hold(draw.scope.limits, smaller)) value = smaller;
  }
  Entry entry{{}, value, draw.tensor(value, true)};
  if (!unset) {
    entry.grad = draw.tensor(grad);
    maybe_cancel(draw, entry.value, *entry.grad, lr);
  }
  if (slot != Slot::broadcasting && draw.one_in(8)) entry.recorded_shape = draw.near_miss(value);
  for (Index operands = leaf ? 0 : draw.between(1, 2); operands > 0; --operands)
    entry.operands.push_back(draw.below(id));
  if (draw.one_in(leaf ? 8 : 2)) entry.saved.push_back(draw.tensor({draw.between(1, 3)}));
  return entry;
}

Index unknown_id(Draw& draw, Index count) {
  // Ids that a cast to 32 bits, or to a signed index from the end, would bring back into range.
  return draw.one_in(3)
             ? draw.pick<Index>({0x80000000, max_index, (Index{1} << 32) + draw.below(count + 1), UINT64_MAX})
             : count + draw.pick<Index>({0, 0, 1, 7});
}

Ids draw_params(Draw& draw, Tape& tape, Params params, Word lr) {
  Ids ids;
  if (params == Params::none) return ids;
  Ids leaves;
  Ids others;
  for (Index id = 0; id < tape.size(); ++id) {
    Ids& list = tape[id].operands.empty() ? leaves : others;
    list.push_back(id);
  }
  Index most = 2;
  if (draw.size < Size::large) most = draw.one_in(16) ? 12 : 4;
  const bool may_be_empty = params == Params::refused || (draw.size == Size::small && draw.one_in(8));
  for (Index n = draw.between(may_be_empty ? 0 : 1, most); n > 0 && !leaves.empty(); --n)
    ids.push_back(leaves[draw.below(leaves.size())]);
  const auto insert = [&](Index id) {
    ids.insert(ids.begin() + static_cast<std::ptrdiff_t>(draw.below(ids.size() + 1)), id);
  };
  if (params == Params::refused || (params == Params::any && (ids.empty() || draw.one_in(4)))) {
    for (Index n = draw.between(1, 2); n > 0; --n) {
      insert(others.empty() || draw.one_in(2) ? unknown_id(draw, tape.size())
                                              : others[draw.below(others.size())]);
    }
  }
  if (params == Params::failing) {
    insert(tape.size());
    tape.push_back(draw_entry(draw, tape.size(), Slot::clashing, true, lr));
  }
  return ids;
}

Call draw_tape_call(Draw& draw, const Operation& operation, const TapeRecipe& recipe) {
  const Word lr = draw_rate(draw, recipe.rate);
  const bool single = &operation == &op::descend || &operation == &op::leaf_refusal;
  // Only the first entry of a large or a planned case has its size.
  const bool first_is_large = draw.size >= Size::large || draw.target != nullptr;
  const bool needs_entry = operation.find("id") ? recipe.target == NamedEntry::held : first_is_large;
  const bool is_long = draw.size == Size::small && !first_is_large && draw.one_in(64);
  Index length = 0;
  if (single) {
    length = 1;
  } else if (is_long) {
    length = draw.between(5, draw.one_in(8) ? 300 : 40);
  } else if (!draw.one_in(24) || needs_entry) {
    length = draw.between(1, draw.size == Size::small ? 4 : 2);
  }
  Tape tape;
  tape.reserve(length + 1);
  const Size size = draw.size;
  const Target* const target = draw.target;
  for (Index id = 0; id < length; ++id) {
    const bool leaf = (id == 0 && first_is_large) || !draw.one_in(3);
    tape.push_back(draw_entry(draw, id, recipe.slot, leaf, lr));
    if (!first_is_large) continue;
    draw.size = Size::small;
    draw.target = nullptr;
  }
  draw.size = size;
  draw.target = target;
  Ids params = operation.find("params") ? draw_params(draw, tape, recipe.params, lr) : Ids{};
  if (target != nullptr && recipe.params == Params::accepted && std::ranges::count(params, 0) == 0)
    params.push_back(0);

  Natural count = tape.size();
  const bool any_count =
      operation.find("params") && (recipe.params == Params::any || recipe.params == Params::none);
  if (any_count && draw.one_in(4))
    count = draw.one_in(3) ? draw.natural() : Natural(draw.below(tape.size() + 3));
  Natural id = draw.below(length);
  if (recipe.target == NamedEntry::unknown)
    id = draw.one_in(2) ? Natural(unknown_id(draw, length)) : std::max(count, draw.natural());

  Call call{&operation, {}};
  call.arguments.reserve(operation.parameters.size());
  call.arguments.emplace_back(std::move(tape));
  for (const Parameter& parameter : operation.parameters) {
    if (parameter.name == "lr") call.arguments.emplace_back(Scalar{lr});
    if (parameter.name == "count") call.arguments.emplace_back(count);
    if (parameter.name == "id") call.arguments.emplace_back(id);
    if (parameter.name == "params") call.arguments.emplace_back(params);
  }
  return call;
}

Call draw_update(Draw& draw, const Operation& operation, const Shape& p_shape, const Shape& g_shape,
                 Rate rate) {
  const Word lr = draw_rate(draw, rate);
  Tensor p = draw.tensor(p_shape, true);
  Tensor g = draw.tensor(g_shape);
  maybe_cancel(draw, p, g, lr);
  return make_call(operation, std::move(p), std::move(g), Scalar{lr});
}

}  // namespace

std::pair<Shape, Shape> clashing_shapes(Draw& draw, std::string_view argument) {
  Shape a = draw.shape(argument, 1);
  if (a.empty()) a = {2};
  const std::size_t axis = draw.below(a.size());
  if (a[axis] == 1) a[axis] = 2;
  Shape b = a;
  // Now and then a multiple or a divisor, which a kernel that tiles its operand would take.
  while (b[axis] == a[axis] || b[axis] == 1)
    b[axis] = draw.pick<Index>({0, a[axis] + 1, 2 * a[axis], a[axis] / 2, 2});
  for (std::size_t other = 0; other < b.size(); ++other)
    b[other] = other != axis && draw.one_in(4) ? 1 : b[other];
  for (Index dropped = draw.below(axis + 1); dropped > 0; --dropped) b.erase(0);
  return draw.one_in(2) ? std::pair(a, b) : std::pair(b, a);
}

Family tape_calls(const Operation& operation, const TapeRecipe& recipe) {
  return {&operation, [=, &operation](Draw& draw) { return draw_tape_call(draw, operation, recipe); },
          recipe.largest};
}

Family rate_calls(Rate rate) {
  return {&op::rate_refusal,
          [rate](Draw& draw) { return make_call(op::rate_refusal, Scalar{draw_rate(draw, rate)}); }};
}

Family cell_calls() {
  const auto drawer = [](Draw& draw) {
    const Shape shape = draw.shape("p");
    return draw_update(draw, op::descend_cells, shape, shape, Rate::any);
  };
  return {&op::descend_cells, drawer, Size::medium};
}

Family update_calls() {
  const auto drawer = [](Draw& draw) {
    const Shape p = draw.maybe_huge(draw.shape("p"));
    const Shape g = cell_count(p) > 0 && !keeps_one_shape(draw) && draw.one_in(3) ? draw.broadcastable(p) : p;
    return draw_update(draw, op::sgd_update, p, g, Rate::accepted);
  };
  const auto at_everyday_rate = [](Tensor p, Tensor g) {
    return make_call(op::sgd_update, std::move(p), std::move(g), Scalar{word_of(0.1F)});
  };
  return {&op::sgd_update, drawer, Size::large, {}, at_everyday_rate};
}

Family invalid_update_calls() {
  const auto drawer = [](Draw& draw) {
    Shape p = draw.shape("p");
    Shape g = p;
    if (draw.one_in(3)) return draw_update(draw, op::sgd_update, p, g, Rate::refused);
    if (draw.one_in(2) && g.size() < max_rank) {
      g.insert(0, draw.between(1, 2));  // The two broadcast, but p would have to grow.
    } else {
      std::tie(p, g) = clashing_shapes(draw, "p");
    }
    return draw_update(draw, op::sgd_update, p, g, Rate::any);
  };
  return {&op::sgd_update, drawer};
}

}  // namespace kernlaw::gen
