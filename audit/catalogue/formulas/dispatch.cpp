// Faults on one path of a kernel that dispatches on its shapes and its memory. Each kind comes at several
// thresholds, and each is in bfloat16 alone, since the path does not depend on the type.
#include <fmt/format.h>

#include "audit/catalogue/formulas/entries.hpp"
#include "core/layout.hpp"
#include "core/word.hpp"

namespace kernlaw::formula_kernels {
namespace {

/// Runs the plain kernel on the call as it is given, strides and all, and spoils something.
using Spoiler = std::function<void(const Kernel& plain, const Invocation& call)>;

Fault& add_spoiled(Section& section, std::string_view formula, const std::string& kind, std::string says,
                   const Spoiler& spoiler, const Shown& shown) {
  const Kernel plain = section.resume(formula);
  Fault& fault = section.fault(kind, std::move(says), {}, shown);
  fault.kernel = [=](const Invocation& call) {
    spoiler(plain, call);
    return Reply{};
  };
  fault.two_conditions = true;
  fault.despite = freedom::gpu;
  return fault;
}

void arrange_witness(Fault& fault, const std::function<void(Call&)>& edit) {
  fault.witness = [edit, calls = fault.witness] {
    std::vector<Call> made = calls();
    edit(made.back());
    return made;
  };
}

/// `count` positions of an axis, from `first` on.
View part_of(const View& view, std::size_t axis, Index first, Index count) {
  Shape shape = view.shape;
  shape[axis] = count;
  const std::int64_t bytes =
      view.strides[axis] * static_cast<std::int64_t>(first * dtype_of(view.element).bytes);
  return view_at(address_of(view) + bytes, shape, view.strides, view.element);
}

void clear(const View& view) { write(view, std::vector<Word>(cell_count(view.shape))); }

bool is_packed_and_aligned(const View& view) {
  return view.strides == contiguous(view.data, view.shape).strides &&
         std::bit_cast<std::uintptr_t>(address_of(view)) % 16 == 0;
}

void add_stale_sums(Section& section, Index width, Index cores) {
  const auto spoiler = [=](const Kernel& plain, const Invocation& call) {
    plain(call);
    const Shape& shape = call.tensor("y").shape;
    if (shape[1] <= width || shape[0] <= cores) return;
    const Tensor dy = read(call.tensor("dy")), y = read(call.tensor("y"));
    Tensor dx = read(call.results[0]);
    for (Index row = cores; row < shape[0]; ++row) {
      const Index earlier = (row - cores) * shape[1], own = row * shape[1];
      const float stale = sum_in_lanes(shape[1], [&](Index i) {
        return float_of(dy.cells[earlier + i]) * float_of(y.cells[earlier + i]);
      });
      for (Index i = own; i < own + shape[1]; ++i)
        dx.cells[i] =
            word_of(half::rounded(float_of(dx.cells[i]) - float_of(y.cells[i]) * stale, dx.element));
    }
    write(call.results[0], dx.cells);
  };
  const Shape shape{cores + 1, width + 1};
  add_spoiled(
      section, "softmax_backward", fmt::format("stale-sum-{}-{}", width, cores),
      fmt::format("Past a width of {}, each of {} cores keeps its sum for its next row.", width, cores),
      spoiler, {tensor(shape, {1}), tensor(shape, {1})});
}

void add_aligned_tail(Section& section, Index multiple, Index tile, Index least_side) {
  const auto spoiler = [=](const Kernel& plain, Invocation call) {
    View& a = call.get<View>("a");
    View& b = call.get<View>("b");
    const Index n = a.shape[0], k = a.shape[1], m = b.shape[1];
    if (k % multiple == 0 && m % multiple == 0 && k > tile && std::min(n, m) >= least_side &&
        is_packed_and_aligned(a) && is_packed_and_aligned(b))
      a.shape[1] = b.shape[0] = k - k % tile;
    plain(call);
  };
  add_spoiled(
      section, "matmul", fmt::format("aligned-tail-{}-{}", multiple, tile),
      fmt::format(
          "With pitches of a multiple of {} and sides from {}, the last, partial tile of {} terms is lost.",
          multiple, least_side, tile),
      spoiler, {tensor({least_side, tile + multiple}, {1}), tensor({tile + multiple, least_side}, {1})});
}

void add_tile_order(Section& section, Index tile, Index across) {
  const auto spoiler = [=](const Kernel& plain, const Invocation& call) {
    plain(call);
    const View& out = call.results[0];
    const Index rows = (out.shape[0] - 1) / tile, columns = (out.shape[1] - 1) / tile;
    if ((rows + 1) * (columns + 1) <= 2 * across || std::min(rows, columns) == 0) return;
    clear(part_of(part_of(out, 0, rows * tile, out.shape[0] - rows * tile), 1, columns * tile,
                  out.shape[1] - columns * tile));
  };
  add_spoiled(section, "matmul", fmt::format("tile-order-{}-{}", tile, 2 * across),
              fmt::format("In a grid of over {} tiles of {} a side, the last is missed.", 2 * across, tile),
              spoiler, {tensor({tile + 1, 1}), tensor({1, across * tile + 1})});
}

/// `wraps_at` is in cells.
void add_wrapped_offset(Section& section, std::string_view operand, std::size_t axis, std::int64_t wraps_at,
                        std::string_view manner) {
  const auto spoiler = [=](const Kernel& plain, const Invocation& call) {
    plain(call);
    const View& view = call.tensor(operand);
    for (Index i = 0; i < view.shape[axis]; ++i) {
      if (view.strides[axis] * static_cast<std::int64_t>(i) >= wraps_at)
        clear(part_of(call.results[0], axis, i, 1));
    }
  };
  Fault& fault = add_spoiled(section, "matmul", fmt::format("offset-of-{}-{}", operand, manner),
                             fmt::format("An offset into {} is formed in 32 bits, {}.", operand, manner),
                             spoiler, {tensor({5, 1}), tensor({1, 5})});
  arrange_witness(fault, [=](Call& call) { call.get<Tensor>(operand).layout.axes[axis].pitch_log2 = 30; });
}

void add_packed_heads(Section& section, std::string_view operand, Index width) {
  const auto spoiler = [=](const Kernel& plain, Invocation call) {
    View& view = call.get<View>(operand);
    if (view.shape[3] == width && view.strides[3] == 1)
      view.strides[2] = std::min(view.strides[2], static_cast<std::int64_t>(width));
    plain(call);
  };
  const faults::Pattern heads = tensor({1, 1, 2, width}, {0.125F, 0.25F, -0.25F});
  Fault& fault =
      add_spoiled(section, "attention", fmt::format("packed-{}-at-{}", operand, width),
                  fmt::format("The path for heads of {} takes padded rows of {} as packed.", width, operand),
                  spoiler, {heads, heads, heads, 1.0F, 0});
  arrange_witness(fault, [=](Call& call) { call.get<Tensor>(operand).layout.axes[3].gap = 8; });
}

void add_one_token(Section& section, Index tokens, Index width) {
  const auto spoiler = [=](const Kernel& plain, Invocation call) {
    View& x = call.get<View>("x");
    if (x.shape[0] <= tokens && x.shape[1] == width && call.tensor("w").shape[0] >= 512)
      x.shape[1] = call.get<View>("w").shape[1] = width - 256;
    plain(call);
  };
  add_spoiled(
      section, "linear", fmt::format("decoding-{}-at-{}", tokens, width),
      fmt::format("The path for up to {} tokens at a width of {} loses its last split.", tokens, width),
      spoiler, {tensor({1, width}, {1}), tensor({512, width}, {1}), tensor({512})});
}

void add_scratch_result(Section& section) {
  const auto spoiler = [](const Kernel& plain, const Invocation& call) {
    clear(call.results[0]);
    plain(call);
  };
  Fault& fault = add_spoiled(section, "softmax", "result-as-scratch",
                             "It clears its result first, though that may be its input's buffer.", spoiler,
                             {tensor({1, 2})});
  fault.limits.out_layouts = aliased_layout;
  arrange_witness(fault, [](Call& call) { call.arrangement.reuse = Reuse{}; });
}

void add_read_past_the_end(Section& section, Index lanes) {
  const auto spoiler = [=](const Kernel& plain, const Invocation& call) {
    plain(call);
    const View& x = call.tensor("x");
    const Index cells = cell_count(x.shape);
    if (x.strides != contiguous(x.data, x.shape).strides || cells % lanes == 0) return;
    [[maybe_unused]] const HalfBits dropped = static_cast<const volatile HalfBits*>(x.halves)[cells];
  };
  Fault& fault =
      add_spoiled(section, "silu", fmt::format("load-without-mask-{}", lanes),
                  fmt::format("It loads {} cells at a time with no mask, and drops the spare ones.", lanes),
                  spoiler, {tensor({1, 1})});
  arrange_witness(fault, [](Call& call) { call.arrangement.fence = Fence{}; });
}

void add_store_past_the_end(Section& section, Index lanes) {
  const auto spoiler = [=](const Kernel& plain, const Invocation& call) {
    plain(call);
    const Index cells = cell_count(call.results[0].shape);
    if (cells % lanes != 0) call.results[0].halves[cells] = 0;
  };
  add_spoiled(section, "silu", fmt::format("store-without-mask-{}", lanes),
              fmt::format("It stores {} cells at a time with no mask.", lanes), spoiler, {tensor({1, 1})});
}

void add_swallowed_nan(Section& section, std::string_view formula) {
  const auto spoiler = [](const Kernel& plain, const Invocation& call) {
    plain(call);
    Tensor out = read(call.results[0]);
    std::ranges::replace_if(
        out.cells, [](Word cell) { return is_nan(cell); }, 0);
    write(call.results[0], out.cells);
  };
  add_spoiled(section, formula, "swallows-nan", "NaN becomes 0, so a diverged model looks healthy.", spoiler,
              {tensor({1, 1}, {NAN})})
      .two_conditions = false;
}

}  // namespace

void add_dispatch_faults(Section& section) {
  if (section.element != Element::bfloat16) return;
  add_stale_sums(section, 8192, 40);
  add_stale_sums(section, 2048, 132);
  add_stale_sums(section, 32768, 8);
  add_aligned_tail(section, 8, 64, 16);
  add_aligned_tail(section, 16, 32, 64);
  add_aligned_tail(section, 8, 128, 128);
  add_tile_order(section, 256, 128);
  add_tile_order(section, 128, 66);
  add_wrapped_offset(section, "a", 0, std::int64_t{1} << 31, "signed");
  add_wrapped_offset(section, "a", 0, std::int64_t{1} << 32, "unsigned");
  add_wrapped_offset(section, "b", 1, std::int64_t{1} << 31, "signed");
  add_packed_heads(section, "k", 256);
  add_packed_heads(section, "v", 96);
  add_packed_heads(section, "q", 80);
  add_one_token(section, 1, 4096);
  add_one_token(section, 16, 7168);
  add_scratch_result(section);
  for (const Index lanes : {4, 64}) {
    add_read_past_the_end(section, lanes);
    add_store_past_the_end(section, lanes);
  }
  for (const char* formula : {"silu", "gelu"}) add_swallowed_nan(section, formula);
}

}  // namespace kernlaw::formula_kernels
