// The random choices behind one case.
#pragma once

#include <set>

#include "core/dtype.hpp"
#include "core/operations.hpp"
#include "generators/draw/traits.hpp"

namespace kernlaw::gen {

/// About how many cells a case's tensors have: up to 64, up to 4,096, past 2^16, and past 2^24.
enum class Size : std::uint8_t { small, medium, large, huge };

/// What kind of words a case holds. A case keeps to one, since a single NaN would blind a whole sum.
enum class Palette : std::uint8_t {
  ordinary,      // full mantissas, near 1
  integers,      // small ones, so that sums in any order are exact
  sparse,        // a few full mantissas among zeros
  sprinkled,     // ordinary, with a few edge words
  any_exponent,  // every finite word
  edges,         // zeros, subnormals, the largest, infinities, NaNs
  finite_edges,
  tiny,        // products and sums underflow
  vast,        // products and sums overflow
  ties,        // few bits, far apart
  cancelling,  // earlier words again, negated or one step off
  zeros,       // of both signs
  exact,       // whole numbers up to `exact_most`, never 0, times 2^`exact_scale`
  distinct,  // for copies: no two cells alike, or in 16 bits hardly any two that a wrong index would confuse
  every_value,           // of a 16-bit type in each tensor, and of like magnitudes where they meet
  every_value_inverted,  // the same, but every other tensor is large where the rest are small
};

/// What the subject and the options let a case be.
struct Scope {
  Limits limits;
  Index max_cells = kernlaw::max_cells;
  /// Numbers may pass 2^64.
  bool unbounded = false;
  /// One case in this many has a Fence, or none if it is 0.
  Index fence_odds = 0;
  Element element = Element::float32;
};

/// The extents of a signature's axes in their order, which may be more than a Shape holds. Where the rank
/// varies, the shape of the largest tensor.
using Extents = std::vector<Index>;

/// Which of a case's tensor arguments get a layout. If they are `mixed`, each gets a usual one of its own.
enum class Operands : std::uint8_t { some, all, first, all_but_first, mixed };

/// One axis of one tensor, which counts as for a Fence.
struct TensorAxis {
  std::size_t tensor = 0;
  std::size_t axis = 0;
};

/// What a case is to be, where it is built to a plan. Its tensors are drawn without cells, which `refill`
/// adds once the shapes and layouts are right.
struct Target {
  Extents extents;
  /// The layouts that the case must show. With none it is contiguous.
  Traits layouts = 0;
  /// Unless these are `some`, a permuted operand is a transpose.
  Operands operands = Operands::some;
  /// The axis that has a far stride. A result's axes count back from its last.
  std::optional<TensorAxis> far{};
  /// The values of some flags, by their places among the parameters.
  std::map<std::size_t, Index> flags{};
  /// A strided result is the transpose of a contiguous one, if the subject takes that.
  bool transposes_result = false;
  /// No operand is broadcast.
  bool one_shape = false;
  /// The result of sum_to has the full shape too.
  bool sums_nothing = false;
  /// A formula's family fits the extents to its rules and to this much work. It changes the axes that are
  /// `kept` last, and only if the case `may_be_cut`.
  double most_work = 0x1p27;
  std::set<std::size_t> kept;
  bool may_be_cut = true;
  /// The extents are known to meet a formula's rules and the limits, and to be worth their work.
  bool is_fitted = false;

  /// For a family that has at most max_rank axes.
  Shape shape() const {
    Shape all;
    std::ranges::copy(extents, std::back_inserter(all));
    return all;
  }
};

class Draw {
 public:
  /// `turn` counts the cases of this size. Rare cases take turns instead of trusting to luck.
  Draw(std::uint64_t seed, Size size, Index turn, const Scope& scope);

  std::uint64_t bits() {
    std::uint64_t z = state_ += 0x9e3779b97f4a7c15;  // SplitMix64
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }
  /// 0 if `bound` is.
  Index below(Index bound) { return static_cast<Index>((static_cast<__uint128_t>(bits()) * bound) >> 64); }
  Index between(Index low, Index high) { return low + below(high - low + 1); }
  bool one_in(Index odds) { return below(odds) == 0; }
  template <class T>
  T pick(std::initializer_list<T> options) {
    return options.begin()[below(options.size())];
  }
  template <class T>
  void shuffle(T& items) {
    for (std::size_t i = items.size(); i > 1; --i) std::swap(items[i - 1], items[below(i)]);
  }

  // words.cpp
  /// Any of the palettes that small cases have.
  void choose_palette();
  /// Makes this the case at that place of a law's opening, in which the palettes take turns.
  void open_with(Index place);
  /// Whether this is an opening that passes one view twice. A shortcut for x - x is wrong only on edge
  /// values.
  bool opens_with_one_view() const { return opening.value_or(0) > 0 && palette == Palette::edges; }
  Word word();
  /// A float32 of the palette, or any other, of either sign.
  Word rate();
  /// A tensor of the palette's words in a drawn layout. One that is `written` never overlaps itself.
  Tensor tensor(const Shape& shape, bool written = false);
  /// The same with no cells yet.
  Tensor bare_tensor(const Shape& shape, bool written, Element dtype) {
    return {shape, {}, layout(shape, written), dtype};
  }
  /// New cells for every tensor.
  void refill(Call& call);

  // layouts.cpp
  bool wants(Traits layout) const { return target != nullptr && (target->layouts & layout) != 0; }
  /// Now and then makes an input a view of the one before it: the same, transposed or shifted.
  Call maybe_aliased(Call call);
  /// Makes each row the first cells of a longer one.
  void pad_rows(Layout& layout, std::size_t rank);
  /// Draws the call's Arrangement: the layouts of its results, its guards and its fence. It aligns every row,
  /// if the subject needs that.
  void lay_out_results(Call& call);

  // shapes.cpp
  /// The most cells that a tensor of this size should have.
  Index cell_budget() const;
  /// Whether a large case has one axis that takes nearly all its cells.
  bool is_skinny() const { return turn % 3 != 2; }
  std::size_t rank(std::size_t least = 0);
  /// Extents on both sides of vector and tile widths, whose product is at most about `budget`.
  Shape extents(std::size_t rank, Index budget);
  /// A shape of this size within the limits of `argument`. It may be empty.
  Shape shape(std::string_view argument, std::size_t least_rank = 0);
  /// Brings a shape into the limits of `argument`, taken as the first tensor. It may gain axes. In
  /// ranges.cpp.
  Shape limited(Shape shape, std::string_view argument);
  /// Now and then gives an empty shape other extents at the edges of 31 and 32 bits.
  Shape maybe_huge(Shape shape);
  /// A shape that broadcasts to `shape`.
  Shape broadcastable(const Shape& shape);
  /// A shape that differs a little: in one extent, in rank, or in the order of two axes.
  Shape near_miss(Shape shape);
  /// An axis at or past the rank.
  Index axis_past(std::size_t rank);
  /// A 32-bit number: small, around `extent`, or at the edge of 31 or 32 bits.
  Index around(Index extent);
  /// The same from `low` to `high`, favouring both ends.
  Index inside(Index low, Index high);
  /// Any natural number that the scope admits, favouring the edges of 32 and 64 bits.
  Natural natural();

  Size size;
  const Index turn;
  const Scope& scope;
  Palette palette = Palette::ordinary;
  Index exact_most = 2;
  int exact_scale = 0;
  const Target* target = nullptr;
  /// For one of a law's first cases, which follow a script: its place there.
  std::optional<Index> opening;
  /// What `shape` has made of the target.
  Shape target_as_limited;

 private:
  Layout layout(const Shape& shape, bool written);
  Layout layout_with(unsigned traits, std::size_t rank, unsigned taken);
  Layout planned_layout(std::size_t rank, bool written);
  void add_far_stride(Call& call) const;
  void maybe_reuse_input(Call& call);
  void maybe_add_fence(Call& call);
  Layout result_layout(std::size_t rank);
  void reshape_for_transpose(Call& call, std::size_t i);
  void maybe_tie(Call& call, std::size_t i);
  Word edge_word(Element dtype);
  /// Not yet cut to the type.
  Word word_from(Palette from);
  Word word_between(int low_exponent, int high_exponent);
  Index extent(Index most);
  void fill_tensor(Tensor& tensor);
  void fill_from_table(std::vector<Word>& cells);
  void fill(std::vector<Word>& cells);
  // narrow_floats.cpp
  void fill_with_every_value(std::vector<Word>& cells);
  void fill_to_just_overflow(std::vector<Word>& cells);
  void balance(std::vector<Word>& cells);

  std::uint64_t state_;
  bool plain_layouts_ = false;
  std::array<Word, 4> recent_{};
  Index words_drawn_ = 0;
  Index tensors_filled_ = 0;
  Index layouts_drawn_ = 0;
  /// One word in this many is the odd one out, in the palettes that have such words.
  Index rarity_ = 4;
};

}  // namespace kernlaw::gen
