// Edits of shapes. Axes are cut together if they have one name, or if their extents and places suggest that
// they belong together, so that no operation needs a shrinker of its own.
#include <set>

#include "core/fixed_axes.hpp"
#include "formulas/library.hpp"
#include "generators/shrink/shrink.hpp"

namespace kernlaw::gen {
namespace {

/// A tensor or a shape argument, or a tensor in a tape.
template <class T, class S>
struct BasicHolder {
  T* tensor;
  S* shape;
  const Operand* parameter;
  /// In a tape, the id of its entry. Different entries have nothing to do with each other.
  std::optional<Index> entry;
};

template <class AnyCall>
auto holders_of(AnyCall& call) {
  constexpr bool fixed = std::is_const_v<AnyCall>;
  std::vector<BasicHolder<std::conditional_t<fixed, const Tensor, Tensor>,
                          std::conditional_t<fixed, const Shape, Shape>>>
      holders;
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    const Operand& parameter = signature_of(*call.operation).parameters[i];
    if (auto* tensor = std::get_if<Tensor>(&call.arguments[i])) {
      holders.push_back({tensor, &tensor->shape, &parameter});
    } else if (parameter.kind == Kind::shape) {
      holders.push_back({nullptr, &std::get<Shape>(call.arguments[i]), &parameter});
    } else if (auto* tape = std::get_if<Tape>(&call.arguments[i])) {
      for (Index id = 0; id < tape->size(); ++id) {
        auto& entry = (*tape)[id];
        holders.push_back({&entry.value, &entry.value.shape, &parameter, id});
        if (entry.grad) holders.push_back({&*entry.grad, &entry.grad->shape, &parameter, id});
      }
    }
  }
  return holders;
}

/// One axis of one holder.
struct Site {
  std::size_t holder;
  std::size_t axis;
  auto operator<=>(const Site&) const = default;
};

struct Group {
  std::vector<Site> sites;
  Index extent;
};

std::vector<Group> groups_of(const Call& call) {
  const auto holders = holders_of(call);
  std::vector<Site> sites;
  for (std::size_t holder = 0; holder < holders.size(); ++holder) {
    for (std::size_t axis = 0; axis < holders[holder].shape->size(); ++axis) sites.push_back({holder, axis});
  }
  const auto extent = [&](Site site) { return (*holders[site.holder].shape)[site.axis]; };
  const auto from_end = [&](Site site) { return holders[site.holder].shape->size() - site.axis; };
  const auto name = [&](Site site) -> std::string_view {
    const Axes* axes = holders[site.holder].parameter->get<Axes>();
    if (axes == nullptr || axes->size() != holders[site.holder].shape->size()) return {};
    return (*axes)[site.axis];
  };
  std::erase_if(sites, [&](Site site) { return fixed_extent(name(site)) != 0; });

  std::vector<Group> groups;
  std::set<std::vector<Site>> seen;
  const auto add = [&](Site seed, auto belongs) {
    std::vector<Site> members;
    for (const Site site : sites) {
      const bool alike =
          extent(site) == extent(seed) && holders[site.holder].entry == holders[seed.holder].entry;
      if (site == seed || (alike && belongs(site))) members.push_back(site);
    }
    if (seen.insert(members).second) groups.push_back({members, extent(seed)});
  };
  for (const Site seed : sites) {
    add(seed, [&](Site site) { return from_end(site) == from_end(seed); });
    add(seed, [&](Site site) { return site.axis == seed.axis; });
    for (const Site partner : sites) {
      if (holders.size() == 2 && partner.holder != seed.holder)
        add(seed, [&](Site site) { return site == partner; });
    }
    // A shape that follows from the others is never cut alone.
    if (!holders[seed.holder].parameter->get<ShapeRule>()) add(seed, [](Site) { return false; });
    if (extent(seed) > 1) add(seed, [](Site) { return true; });
    if (!name(seed).empty()) add(seed, [&](Site site) { return name(site) == name(seed); });
  }
  std::ranges::stable_sort(groups, std::greater{}, &Group::extent);
  return groups;
}

template <class Change>
void change_indices(Call& call, Kind kind, Change change) {
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    if (call.operation->parameters[i].kind == kind) change(std::get<Index>(call.arguments[i]));
  }
}

/// Keeps a formula's index tensors pointing at the same cells once an axis has lost its `first` ones.
void shift_structures(Call& call, const Group& group, Index first) {
  const formulas::Program& program = formulas::program_of(*call.operation);
  const Site site = group.sites.front();
  const Axes* axes = holders_of(call)[site.holder].parameter->get<Axes>();
  for (std::size_t i = 0; axes != nullptr && site.axis < axes->size() && i < call.arguments.size(); ++i) {
    if (!program.indexed_axis[i] || program.axes[*program.indexed_axis[i]] != (*axes)[site.axis]) continue;
    for (Word& cell : std::get<Tensor>(call.arguments[i]).cells) {
      if (cell != program.parameters[i].domain->besides)
        cell = word_of(std::max(0.0F, float_of(cell) - static_cast<float>(first)));
    }
  }
}

void cut(Call& call, const Group& group, Index first, Index length) {
  if (first > 0 && is_formula(*call.operation)) shift_structures(call, group, first);
  const auto holders = holders_of(call);
  for (const Site site : group.sites) {
    const auto& holder = holders[site.holder];
    Shape shape = *holder.shape;
    Shape origin = Shape::filled(shape.size(), 0);
    shape[site.axis] = length;
    origin[site.axis] = first;
    if (holder.tensor != nullptr) crop(*holder.tensor, shape, origin);
    *holder.shape = shape;
  }
}

void add_cuts(const Group& group, bool has_positions, std::vector<Edit>& edits) {
  const Index extent = group.extent;
  std::set<Index> lengths{0, 1, 2, 3, extent / 2, extent - extent / 2, extent - 8, extent - 16};
  for (Index part = extent / 4; part > 0; part /= 2) lengths.insert(extent - part);
  lengths.insert(extent - 1);
  for (Index width = 4; width < extent && extent <= max_cells; width *= 2) lengths.insert({width, width + 1});
  for (const Index length : lengths) {
    if (length >= extent) break;
    edits.emplace_back([=](Call& call) { cut(call, group, 0, length); });
    if (length == 0) continue;
    const Index first = extent - length;
    edits.emplace_back([=](Call& call) { cut(call, group, first, length); });
    if (!has_positions) continue;
    edits.emplace_back([=](Call& call) {
      cut(call, group, first, length);
      change_indices(call, Kind::position, [&](Index& position) { position -= std::min(position, first); });
    });
  }
}

template <class Holder>
void erase_axis(const Holder& holder, std::size_t axis) {
  holder.shape->erase(axis);
  if (holder.tensor == nullptr) return;
  auto& axes = holder.tensor->layout.axes;
  std::shift_left(axes.begin() + axis, axes.end(), 1);
  axes.back() = {};
}

/// Renumbers the arguments that name axes once `axis` has gone.
void forget_axis(Call& call, std::size_t axis) {
  change_indices(call, Kind::axis, [&](Index& named) {
    if (named > axis) --named;
  });
  for (const Operand& parameter : signature_of(*call.operation).parameters) {
    if (parameter.kind != Kind::permutation) continue;
    Shape& order = call.get<Shape>(parameter.name);
    // Where the tensor has the permuted axes, it is a place in the permutation that has gone.
    const Index gone = parameter.get<Undone>() && axis < order.size() ? order[axis] : axis;
    Shape shorter;
    for (const Index named : order) {
      if (named != gone) shorter.push_back(named > gone ? named - 1 : named);
    }
    order = shorter;
  }
}

void drop(Call& call, const Group& group) {
  const auto holders = holders_of(call);
  std::size_t axis = 0;
  for (const Site site : group.sites) {
    erase_axis(holders[site.holder], site.axis);
    axis = std::max(axis, site.axis);
  }
  forget_axis(call, axis);
}

/// Makes one axis of the two that end `from_end` axes before the last, wherever both exist.
void merge(Call& call, std::size_t from_end) {
  std::size_t outer_axis = 0;
  for (const auto& holder : holders_of(call)) {
    Shape& shape = *holder.shape;
    if (shape.size() < from_end + 2) continue;
    const std::size_t outer = shape.size() - from_end - 2;
    if (shape[outer] * shape[outer + 1] > max_index) continue;
    shape[outer + 1] *= shape[outer];
    erase_axis(holder, outer);
    outer_axis = std::max(outer_axis, outer);
  }
  forget_axis(call, outer_axis);
}

/// Spreads every tensor over the shape that they broadcast to, and makes that one axis.
void spread_flat(Call& call) {
  const auto holders = holders_of(call);
  Shape common;
  for (const auto& holder : holders) {
    if (holder.tensor == nullptr || holder.entry) return;
    common = common_shape(common, *holder.shape);
  }
  if (common.size() < 2 || cell_count(common) > Index{1} << 22) return;
  for (const auto& holder : holders) {
    while (holder.shape->size() < common.size()) holder.shape->insert(0, 1);
    crop(*holder.tensor, common, Shape::filled(common.size(), 0));
    *holder.tensor = {{cell_count(common)}, holder.tensor->cells};
  }
  change_indices(call, Kind::axis, [](Index& axis) { axis = 0; });
}

void add_drops_and_merges(const Call& call, const std::vector<Group>& groups, std::vector<Edit>& edits) {
  for (const Group& group : groups) {
    if (group.extent == 1) edits.emplace_back([group](Call& smaller) { drop(smaller, group); });
  }
  for (std::size_t from_end = 0; from_end + 1 < max_rank && !groups.empty(); ++from_end) {
    const auto has_both = [&](const auto& holder) { return holder.shape->size() >= from_end + 2; };
    if (std::ranges::none_of(holders_of(call), has_both)) break;
    edits.emplace_back([from_end](Call& smaller) { merge(smaller, from_end); });
  }
  edits.emplace_back(spread_flat);
}

/// The extent that the group's axes have now, or 0 if other cuts have made them differ.
Index shared_extent(const Call& call, const Group& group) {
  const auto holders = holders_of(call);
  const auto extent = [&](Site site) {
    const Shape& shape = *holders[site.holder].shape;
    return site.axis < shape.size() ? shape[site.axis] : 0;
  };
  const Index first = extent(group.sites.front());
  return std::ranges::all_of(group.sites, [&](Site site) { return extent(site) == first; }) ? first : 0;
}

/// Whether the group has, of each axis name, all the axes or none.
bool keeps_names_whole(const Call& call, const Group& group) {
  const auto holders = holders_of(call);
  std::map<std::string_view, bool> is_cut;
  for (std::size_t holder = 0; holder < holders.size(); ++holder) {
    const Axes* axes = holders[holder].parameter->get<Axes>();
    for (std::size_t axis = 0; axes != nullptr && axis < axes->size(); ++axis) {
      const bool is_member = std::ranges::count(group.sites, Site{holder, axis}) > 0;
      if (is_cut.try_emplace((*axes)[axis], is_member).first->second != is_member) return false;
    }
  }
  return true;
}

}  // namespace

void add_shape_edits(const Call& call, std::vector<Edit>& edits) {
  const bool has_positions =
      std::ranges::count(call.operation->parameters, Kind::position, &Parameter::kind) > 0;
  const std::vector<Group> groups = groups_of(call);
  for (const Group& group : groups) add_cuts(group, has_positions, edits);
  add_drops_and_merges(call, groups, edits);
}

void add_axis_edits(const Call& call, std::vector<Edit>& edits) {
  add_drops_and_merges(call, groups_of(call), edits);
}

std::vector<Dial> extent_dials(const Call& call) {
  const bool names_agree = axis_extents(call).has_value();
  std::vector<Dial> dials;
  for (const Group& group : groups_of(call)) {
    if (names_agree && !keeps_names_whole(call, group)) continue;
    Dial& dial = dials.emplace_back();
    dial.value = [group](const Call& now) { return shared_extent(now, group); };
    dial.set_bare = [group](Call& bare, Index length) {
      const auto holders = holders_of(bare);
      for (const Site site : group.sites) (*holders[site.holder].shape)[site.axis] = length;
    };
    dial.keep_first = [group](Call& smaller, Index length) { cut(smaller, group, 0, length); };
    dial.keep_last = [group](Call& smaller, Index length) {
      cut(smaller, group, shared_extent(smaller, group) - length, length);
    };
  }
  return dials;
}

std::vector<Index> shapes_in(const Call& call) {
  std::vector<Index> shapes;
  for (const auto& holder : holders_of(call)) {
    shapes.push_back(holder.shape->size());
    shapes.insert(shapes.end(), holder.shape->begin(), holder.shape->end());
  }
  for (const Repeat& repeat : call.arrangement.repeats) shapes.push_back(repeat.extent);
  return shapes;
}

}  // namespace kernlaw::gen
