// Words, shapes, views and tensors: the vocabulary that every part of kernlaw shares.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <stdexcept>
#include <string_view>
#include <type_traits>
#include <vector>

namespace kernlaw {

/// The bits of a float32.
using Word = std::uint32_t;
using Index = std::uint64_t;

constexpr Word word_of(float value) { return std::bit_cast<Word>(value); }
constexpr float float_of(Word word) { return std::bit_cast<float>(word); }

inline constexpr std::size_t max_rank = 8;

/// One value for each axis, stored in place.
template <class T>
class PerAxis {
 public:
  using value_type = T;

  constexpr PerAxis() = default;
  constexpr PerAxis(std::initializer_list<T> items) {
    for (const T& item : items) push_back(item);
  }
  static constexpr PerAxis filled(std::size_t count, T item) {
    PerAxis list;
    while (list.size() < count) list.push_back(item);
    return list;
  }

  constexpr std::size_t size() const { return size_; }
  constexpr bool empty() const { return size_ == 0; }
  constexpr T* begin() { return items_.data(); }
  constexpr T* end() { return items_.data() + size_; }
  constexpr const T* begin() const { return items_.data(); }
  constexpr const T* end() const { return items_.data() + size_; }
  constexpr T& operator[](std::size_t axis) { return items_[axis]; }
  constexpr const T& operator[](std::size_t axis) const { return items_[axis]; }
  constexpr T& back() { return items_[size_ - 1]; }
  constexpr const T& back() const { return items_[size_ - 1]; }

  constexpr void push_back(T item) {
    if (size_ >= max_rank) throw std::length_error("the rank is past the limit of 8");
    items_[size_++] = item;
  }
  constexpr void insert(std::size_t axis, T item) {
    push_back(item);
    for (std::size_t i = size_ - 1; i > axis; --i) items_[i] = items_[i - 1];
    items_[axis] = item;
  }
  constexpr void erase(std::size_t axis) {
    for (std::size_t i = axis + 1; i < size_; ++i) items_[i - 1] = items_[i];
    --size_;
  }

  friend constexpr bool operator==(const PerAxis& a, const PerAxis& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  std::array<T, max_rank> items_{};
  std::size_t size_ = 0;
};

/// Extents, each below 2^32. Permutations and coordinates have the same type.
using Shape = PerAxis<Index>;
/// Distances in cells, not bytes.
using Strides = PerAxis<std::int64_t>;

/// The number of cells: 0 if any extent is, and 2^64 - 1 if the product would be larger.
constexpr Index cell_count(const Shape& shape) {
  Index count = 1;
  for (const Index extent : shape) {
    if (extent == 0) return 0;
    if (__builtin_mul_overflow(count, extent, &count)) count = UINT64_MAX;
  }
  return count;
}

/// The dtype of a tensor's cells in a subject's memory.
enum class Element : std::uint8_t {
#define DTYPE(name, ...) name,
#include "kernlaw/dtypes.def"
#undef DTYPE
};
/// The bits of a bfloat16 or a float16.
using HalfBits = std::uint16_t;

/// For example "bfloat16".
std::string_view name_of(Element element);

/// Cells in someone else's memory. `data` points at the cell whose coordinates are all 0.
template <class Cell>
struct BasicView {
  Cell* data = nullptr;
  Shape shape;
  Strides strides;
  Element element = Element::float32;
  /// In a 16-bit type this takes the place of `data`, which is then null.
  std::conditional_t<std::is_const_v<Cell>, const HalfBits, HalfBits>* halves = nullptr;
  /// And in int64, this.
  std::conditional_t<std::is_const_v<Cell>, const std::int64_t, std::int64_t>* integers = nullptr;
  /// And in a type of 8 bits or fewer, this.
  std::conditional_t<std::is_const_v<Cell>, const std::uint8_t, std::uint8_t>* bytes = nullptr;
  /// And in int32, this.
  std::conditional_t<std::is_const_v<Cell>, const std::int32_t, std::int32_t>* int32s = nullptr;

  operator BasicView<const Cell>() const {
    return {data, shape, strides, element, halves, integers, bytes, int32s};
  }
};
using View = BasicView<float>;
using ConstView = BasicView<const float>;

/// A row-major view of `data`.
template <class Cell>
BasicView<Cell> contiguous(Cell* data, const Shape& shape) {
  Strides strides = Strides::filled(shape.size(), 1);
  if (cell_count(shape) == 0) return {data, shape, strides};
  for (std::size_t axis = shape.size(); axis-- > 1;) {
    strides[axis - 1] = strides[axis] * static_cast<std::int64_t>(shape[axis]);
  }
  return {data, shape, strides};
}

/// How one axis lies in memory.
struct AxisLayout {
  /// Axes nest by depth, the deepest innermost. Of two equally deep, the later is inside.
  std::uint8_t depth = 0;
  /// The stride, as a multiple of what the axes inside span. Negative reverses, 0 repeats one slice.
  std::int8_t step = 1;
  /// Unused cells after each run of this axis.
  std::uint8_t gap = 0;
  /// What the axes inside span is first rounded up to a multiple of 2^pitch_log2 cells. From 20 on the
  /// stride is far: the memory between the slices is left untouched.
  std::uint8_t pitch_log2 = 0;

  bool operator==(const AxisLayout&) const = default;
};

/// Which view a tensor is of the read-only tensor argument before it.
enum class Overlap : std::uint8_t {
  none,
  transposed,  // The last two axes are exchanged.
  ahead,       // It starts one position further along an axis, as x[1:] does beside x[:-1].
  behind,      // It starts one position earlier.
};

/// How a tensor is to be laid out for a subject. It holds for any extents, so it survives shrinking.
struct Layout {
  std::array<AxisLayout, max_rank> axes{};
  /// Cells between the tensor's lowest address and the aligned address before it.
  std::uint8_t offset = 0;
  /// The tensor is the very same view as the read-only tensor argument before it.
  bool same_as_previous = false;
  Overlap overlap = Overlap::none;
  /// The axis of `ahead` and `behind`.
  std::uint8_t shifted_axis = 0;

  bool operator==(const Layout&) const = default;
};

/// An unmapped page against one tensor of a call.
struct Fence {
  /// Its place among the tensors of the arguments, and then the results.
  std::uint8_t tensor = 0;
  /// The page follows the tensor's highest address. Otherwise it comes before the lowest.
  bool after = true;
  /// The tensor moves towards the page by a multiple of this many cells: a power of two, up to 256 bytes'
  /// worth.
  std::uint16_t alignment = 1;

  bool operator==(const Fence&) const = default;
};

/// A result that lies in an input's own cells, if the two have one shape and type.
struct Reuse {
  std::uint8_t result = 0;
  std::uint8_t argument = 0;

  bool operator==(const Reuse&) const = default;
};

/// An axis along which the call's tensors hold only their distinct slices. A subject gets `extent` slices,
/// which repeat those in an irregular order. So a large call costs little to draw and to judge.
struct Repeat {
  /// Its place among the named axes of the signature.
  std::uint8_t axis = 0;
  Index extent = 0;

  bool operator==(const Repeat&) const = default;
};

/// How a call lies in memory, besides its arguments' layouts. It too holds for any extents.
struct Arrangement {
  /// Of each result, which is contiguous if it has none. Their axes count back from the last.
  std::vector<Layout> results{};
  /// What is written has guards of whole rows around it.
  bool wide_guards = false;
  /// Every tensor lies at another address than it would have.
  bool moved = false;
  std::optional<Fence> fence{};
  std::optional<Reuse> reuse{};
  std::vector<Repeat> repeats{};

  bool operator==(const Arrangement&) const = default;
};

/// A tensor as a value. `cells` is row-major whatever the layout. A cell of any other type is held as the
/// float32 of the same value.
struct Tensor {
  Shape shape;
  std::vector<Word> cells;
  Layout layout;
  Element element = Element::float32;

  bool operator==(const Tensor&) const = default;
};

/// One entry of an autograd tape. Its id is its position in the tape.
template <class T>
struct BasicEntry {
  /// The ids that the node was computed from. A leaf has none.
  std::vector<Index> operands;
  Shape recorded_shape;
  T value;
  std::vector<T> saved;
  std::optional<T> grad;

  bool operator==(const BasicEntry&) const = default;
};
using Entry = BasicEntry<Tensor>;
using Tape = std::vector<Entry>;
using EntryView = BasicEntry<View>;
using TapeView = std::vector<EntryView>;

/// Why a call is refused. The values are those of the protocol.
enum class Refusal : std::uint8_t {
  unnamed = 0,
  axis_out_of_bounds,
  step_not_positive,
  out_of_range,
  incompatible_broadcast,
  shape_mismatch,
  not_a_permutation,
  unknown_node,
  not_leaf,
  invalid_learning_rate,
  invalid_argument,
};

/// For example "axis-out-of-bounds".
std::string_view name_of(Refusal refusal);

}  // namespace kernlaw
