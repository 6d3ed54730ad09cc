// Edits that make layouts plainer.
#include "core/layout.hpp"
#include "generators/shrink/shrink.hpp"

namespace kernlaw::gen {
namespace {

using LayoutEdit = std::function<void(Layout&)>;

void add_edits_of_layout(const Layout& layout, std::size_t rank, const std::function<void(LayoutEdit)>& add) {
  if (layout == Layout{}) return;
  add([](Layout& plain) { plain = {}; });
  add(untie);
  if (layout.shifted_axis != 0) add([](Layout& plain) { plain.shifted_axis = 0; });
  add([](Layout& plain) { plain.offset = 0; });
  add([](Layout& plain) { plain.offset = std::min<std::uint8_t>(plain.offset, 1); });
  add([](Layout& plain) {
    for (AxisLayout& along : plain.axes) along.depth = 0;
  });
  for (std::size_t axis = 0; axis < rank; ++axis) {
    add([axis](Layout& plain) { plain.axes[axis].gap = 0; });
    if (layout.axes[axis].pitch_log2 != 0) add([axis](Layout& plain) { plain.axes[axis].pitch_log2 = 0; });
    add([axis](Layout& plain) { plain.axes[axis].step = 1; });
    add([axis](Layout& plain) {
      plain.axes[axis].step = std::clamp<std::int8_t>(plain.axes[axis].step, -1, 2);
    });
  }
}

/// A transposed view needs extents that agree crosswise, so equal extents must shrink together.
void add_edits_of_matrices(const Tensor& view, std::vector<Edit>& edits) {
  const auto add = [&](Index from, Index to) {
    edits.emplace_back([from, to](Call& call) {
      for_each_tensor(call, [&](Tensor& tensor, bool) {
        if (tensor.shape.size() < 2) return;
        Shape shape = tensor.shape;
        std::replace(shape.end() - 2, shape.end(), from, to);
        crop(tensor, shape, Shape::filled(shape.size(), 0));
      });
    });
  };
  for (const Index extent : {view.shape[view.shape.size() - 2], view.shape.back()}) {
    for (Index cut = extent / 2; cut > 0; cut /= 2) add(extent, extent - cut);
  }
}

void add_edits_of_arrangement(const Arrangement& arrangement, std::vector<Edit>& edits) {
  if (arrangement.fence) edits.emplace_back([](Call& call) { call.arrangement.fence.reset(); });
  if (arrangement.reuse) edits.emplace_back([](Call& call) { call.arrangement.reuse.reset(); });
  if (arrangement.wide_guards) edits.emplace_back([](Call& call) { call.arrangement.wide_guards = false; });
  if (!arrangement.results.empty()) edits.emplace_back([](Call& call) { call.arrangement.results.clear(); });
  for (std::size_t i = 0; i < arrangement.results.size(); ++i) {
    add_edits_of_layout(arrangement.results[i], max_rank, [&](const LayoutEdit& edit) {
      edits.emplace_back([i, edit](Call& call) { edit(call.arrangement.results[i]); });
    });
  }
}

}  // namespace

void add_layout_edits(const Call& call, std::vector<Edit>& edits) {
  std::size_t which = 0;
  for_each_tensor(call, [&](const Tensor& tensor, bool) {
    if (tensor.layout.overlap == Overlap::transposed && tensor.shape.size() >= 2)
      add_edits_of_matrices(tensor, edits);
    add_edits_of_layout(tensor.layout, tensor.shape.size(), [&](const LayoutEdit& edit) {
      edits.push_back(on_tensor(which, [edit](Tensor& plain) { edit(plain.layout); }));
    });
    ++which;
  });
  add_edits_of_arrangement(call.arrangement, edits);
}

}  // namespace kernlaw::gen
