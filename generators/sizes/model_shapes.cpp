#include "generators/sizes/model_shapes.hpp"

#include <fmt/format.h>

#include <utility>

#include "generators/sizes/extents.hpp"

namespace kernlaw::gen {
namespace {

using Sort = AxisClass::Sort;

constexpr Index cases_of_heads = 64;
constexpr Index cases_of_few_outputs = 6;

class ModelShapes {
 public:
  ModelShapes(const ShapeSpace& space, Index most_cost, Draw& draw)
      : space_(space), axes_(space.axes()), most_cost_(most_cost), draw_(draw) {
    for (std::size_t i = 0; i < axes_.size(); ++i) {
      if (axes_[i].is_inner) inner_.push_back(i);
    }
  }

  std::vector<SizeTarget> take() { return std::move(targets_); }

  /// The first inner axis counts the tokens. Each width comes on each of the others in turn.
  void add_tokens_against_widths() {
    if (inner_.size() < 2) return;
    Index turn = 0;
    for (const Index width : extents_of(inner_.back(), Sort::model)) {
      for (const bool is_one_token : {true, false}) {
        const std::size_t wide = inner_[1 + (turn++ / 2 + (is_one_token ? 0 : 1)) % (inner_.size() - 1)];
        Choice choice = widths();
        set(choice, inner_[0], is_one_token ? 1 : draw_.pick<Index>({8, 16, 32, 48, 64, 64}));
        set(choice, wide, width);
        add(is_one_token ? "one token against a model's widths" : "a decoding batch against a model's widths",
            choice, {inner_[0], wide});
      }
    }
  }

  /// As a router's or a low-rank adapter's product has.
  void add_few_outputs() {
    for (std::size_t i = 1; i < inner_.size() && inner_.size() > 2; ++i) {
      for (Index turn = 0; turn < cases_of_few_outputs; ++turn) {
        Choice choice = widths();
        set(choice, inner_[0], draw_.pick<Index>({1, 4, 17, 64, 128}));
        set(choice, inner_[i], draw_.pick<Index>({1, 2, 4, 8, 16}));
        add("a few outputs from a long row", choice, {inner_[0], inner_[i]});
      }
    }
  }

  void add_heads() {
    constexpr std::array<Index, 8> head_widths{64, 128, 80, 96, 256, 32, 192, 128};
    for (Index turn = 0; turn < cases_of_heads; ++turn) {
      Choice choice = space_.base();
      AxisList kept;
      bool is_first_length = true;
      for (std::size_t i = 0; i < axes_.size(); ++i) {
        if (axes_[i].is_hidden || axes_[i].is_last) kept.push_back(i);
        if (axes_[i].is_hidden) {
          set(choice, i, 1 + (turn + turn / 8) % 8);
        } else if (axes_[i].is_last) {
          set(choice, i, head_widths[turn % head_widths.size()]);
        } else if (!axes_[i].is_inner) {
          set(choice, i, draw_.pick<Index>({1, 2, 2, 3, 4, 8}));
        } else if (std::exchange(is_first_length, false)) {
          set(choice, i, draw_.pick<Index>({1, 1, 1, 4, 17, 64, 128, 200, 257}));
        } else {
          set(choice, i, draw_.pick<Index>({7, 64, 77, 128, 333, 512, 1024, 1500, 2049, 4096, 8200}));
        }
      }
      add("usual heads against short and long keys", choice, kept);
    }
  }

  /// A grid of tiles has an order of its own, which goes wrong only once there are hundreds.
  void add_large_results() {
    const Index side = space_.can_repeat() ? 8192 : 4096;
    for (const AxisList& sides : space_.geometry().products()) {
      if (axes_.size() != inner_.size() && !space_.can_repeat()) return;
      Choice choice = space_.base();
      for (const std::size_t i : inner_) {
        const bool is_summed = std::ranges::count(space_.geometry().tensors().back(), axes_[i].place) == 0;
        if (std::ranges::count(sides, axes_[i].place) > 0)
          set(choice, i, is_summed ? 8 : ragged(draw_, side));
      }
      const std::optional<Extents> extents = space_.extents_of(choice);
      if (extents && space_.cost(*extents, 2 * side * side) <= most_covered_cells)
        targets_.push_back(space_.target(fmt::format("a result past {} a side", side), *extents, draw_));
    }
  }

  /// For a kernel that makes its operands contiguous first, and so never sees a far stride.
  void add_past_31_bits() {
    constexpr Index least = (Index{1} << 31) + 1;
    if (!space_.can_repeat() || space_.scope().max_cells < least) return;
    const AxisList independent = independent_axes(space_.operation());
    for (std::size_t i = 0; i < axes_.size(); ++i) {
      if (std::ranges::count(independent, axes_[i].place) == 0) continue;
      // A kernel's time should go by the cells, so only one other axis is long.
      const std::size_t wide =
          i != inner_.back() ? inner_[std::min<std::size_t>(1, inner_.size() - 1)] : inner_[0];
      Choice choice = space_.base();
      set(choice, wide, 4096);
      set(choice, i, 1 << 16);
      std::optional<Extents> extents = space_.extents_of(choice);
      if (!extents) continue;
      set(choice, i, (least << 16U) / space_.geometry().cells(*extents) + 3);
      extents = space_.extents_of(choice);
      if (extents && space_.geometry().cells(*extents) >= least)
        targets_.push_back(
            space_.target("contiguous, past 2^31 cells along " + axes_[i].name, *extents, draw_));
    }
  }

 private:
  std::vector<Index> extents_of(std::size_t axis, Sort sort) const {
    std::vector<Index> extents;
    for (const AxisClass& one : axes_[axis].classes) {
      if (one.sort == sort) extents.insert(extents.end(), one.extents.begin(), one.extents.end());
    }
    return extents;
  }

  void set(Choice& choice, std::size_t axis, Index extent) const {
    choice[axis] = axes_[axis].range.rounded(extent);
  }

  Choice widths() {
    Choice choice = space_.base();
    for (const std::size_t i : inner_)
      set(choice, i, draw_.pick<Index>({768, 1024, 2048, 4096, 4096, 5120, 7168, 14336}));
    return choice;
  }

  /// Halves the other axes, the longest first, until the case is cheap enough.
  void add(const char* size_class, Choice choice, const AxisList& kept) {
    while (space_.cost_of_choice(choice) > most_cost_) {
      std::optional<std::size_t> longest;
      for (std::size_t i = 0; i < axes_.size(); ++i) {
        const bool can_go =
            std::ranges::count(kept, i) == 0 && axes_[i].range.rounded(choice[i] / 2) < choice[i];
        if (can_go && (!longest || choice[i] > choice[*longest])) longest = i;
      }
      if (!longest) return;
      set(choice, *longest, choice[*longest] / 2);
    }
    targets_.push_back(space_.target(size_class, *space_.extents_of(choice), draw_));
  }

  const ShapeSpace& space_;
  const std::vector<FreeAxis>& axes_;
  const Index most_cost_;
  Draw& draw_;
  AxisList inner_;
  std::vector<SizeTarget> targets_;
};

}  // namespace

std::vector<SizeTarget> model_shapes(const ShapeSpace& space, Index most_cost, Draw& draw) {
  if (space.axes().empty()) return {};
  std::size_t rank = space.geometry().has_named_axes() ? 0 : space.axes().size();
  for (const AxisList& tensor : space.geometry().tensors()) rank = std::max(rank, tensor.size());
  ModelShapes shapes(space, most_cost, draw);
  if (rank <= 3) {
    shapes.add_tokens_against_widths();
    shapes.add_few_outputs();
  }
  if (rank >= 3) shapes.add_heads();
  if (most_cost >= Index{1} << 21) shapes.add_large_results();
  shapes.add_past_31_bits();
  return shapes.take();
}

}  // namespace kernlaw::gen
