// Edits of shapes. Which axes belong together is guessed from their extents and places, so that no
// operation needs a shrinker of its own.
#include <set>

#include "generators/shrink.hpp"

namespace kernlaw::gen {
namespace {

/// A tensor or a shape argument. Those of one tape entry form a party of their own.
template <class T, class S>
struct BasicHolder {
  T* tensor;
  S* shape;
  std::size_t party;
  std::string_view name;
};

template <class AnyCall>
auto holders_of(AnyCall& call) {
  constexpr bool fixed = std::is_const_v<AnyCall>;
  std::vector<BasicHolder<std::conditional_t<fixed, const Tensor, Tensor>,
                          std::conditional_t<fixed, const Shape, Shape>>>
      holders;
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    const Parameter& parameter = call.operation->parameters[i];
    if (auto* tensor = std::get_if<Tensor>(&call.arguments[i])) {
      holders.push_back({tensor, &tensor->shape, 0, parameter.name});
    } else if (parameter.kind == Kind::shape) {
      holders.push_back({nullptr, &std::get<Shape>(call.arguments[i]), 0, parameter.name});
    } else if (auto* tape = std::get_if<Tape>(&call.arguments[i])) {
      for (auto& entry : *tape) {
        const std::size_t party = holders.size() + 1;
        holders.push_back({&entry.value, &entry.value.shape, party, parameter.name});
        if (entry.grad) holders.push_back({&*entry.grad, &entry.grad->shape, party, parameter.name});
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
  const Dependent* dependent = dependent_of(*call.operation);
  std::vector<Site> sites;
  for (std::size_t holder = 0; holder < holders.size(); ++holder) {
    for (std::size_t axis = 0; axis < holders[holder].shape->size(); ++axis) sites.push_back({holder, axis});
  }
  const auto extent = [&](Site site) { return (*holders[site.holder].shape)[site.axis]; };
  const auto from_end = [&](Site site) { return holders[site.holder].shape->size() - site.axis; };

  std::vector<Group> groups;
  std::set<std::vector<Site>> seen;
  const auto add = [&](Site seed, auto belongs) {
    std::vector<Site> members;
    for (const Site site : sites) {
      const bool alike =
          extent(site) == extent(seed) && holders[site.holder].party == holders[seed.holder].party;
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
    if (dependent == nullptr || holders[seed.holder].name != dependent->argument)
      add(seed, [](Site) { return false; });
    if (extent(seed) > 1) add(seed, [](Site) { return true; });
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

void cut(Call& call, const Group& group, Index first, Index length) {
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
  change_indices(call, Kind::axis, [&](Index& named) { named -= named > axis ? 1 : 0; });
  if (!call.operation->find("perm")) return;
  // A gradient has the permuted axes, so there it is a place in the permutation that has gone.
  const Shape perm = call.shape("perm");
  const Index gone = call.operation->find("dy") && axis < perm.size() ? perm[axis] : axis;
  Shape shorter;
  for (const Index named : perm) {
    if (named != gone) shorter.push_back(named > gone ? named - 1 : named);
  }
  call.get<Shape>("perm") = shorter;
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
  for (const auto& holder : holders) {
    if (holder.tensor == nullptr || holder.party != 0) return;
  }
  Shape common;
  for (const auto& holder : holders) {
    while (common.size() < holder.shape->size()) common.insert(0, 1);
    for (std::size_t back = 1; back <= holder.shape->size(); ++back) {
      Index& extent = common[common.size() - back];
      if (extent == 1) extent = (*holder.shape)[holder.shape->size() - back];
    }
  }
  if (common.size() < 2 || cell_count(common) > Index{1} << 20) return;
  for (const auto& holder : holders) {
    while (holder.shape->size() < common.size()) holder.shape->insert(0, 1);
    crop(*holder.tensor, common, Shape::filled(common.size(), 0));
    *holder.tensor = {{cell_count(common)}, holder.tensor->cells};
  }
  change_indices(call, Kind::axis, [](Index& axis) { axis = 0; });
}

}  // namespace

void add_shape_edits(const Call& call, std::vector<Edit>& edits) {
  const bool has_positions =
      std::ranges::count(call.operation->parameters, Kind::position, &Parameter::kind) > 0;
  const std::vector<Group> groups = groups_of(call);
  for (const Group& group : groups) add_cuts(group, has_positions, edits);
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

}  // namespace kernlaw::gen
