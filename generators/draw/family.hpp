// What a law draws its cases from.
#pragma once

#include "generators/draw/draw.hpp"

namespace kernlaw::gen {

using Predicate = std::function<bool(const Call&)>;
using Drawer = std::function<Call(Draw&)>;

/// Every call up to a small size. `at` gives nothing for the numbers that stand for no call.
struct Enumeration {
  Index count = 0;
  std::function<std::optional<Call>(Index number)> at;
  /// The size, in words.
  std::string bound;
};

/// An exhaustive run enumerates to a larger size.
enum class RunKind : std::uint8_t { ordinary, exhaustive };

struct Family {
  const Operation* operation = nullptr;
  /// Absent if the enumeration is the whole domain.
  Drawer draw;
  Size largest = Size::small;
  std::function<Enumeration(RunKind)> enumerate;
  /// For an operation that works cell by cell on two tensors: its call on these, which have one shape.
  std::function<Call(Tensor, Tensor)> of_pair{};
  /// Gives one of its calls new values.
  std::function<void(Draw&, Call&)> refill = &Draw::refill;
};

/// The family's enumeration, with its cells cut to a type.
Enumeration enumeration_of(const Family& family, RunKind run, Element element);

/// Calls in which all 2^32 pairs of values of a 16-bit type meet.
Enumeration all_pairs(const Family& family, Element element);

/// The calls of the first, and then those of the second.
Enumeration followed_by(const Enumeration& first, const Enumeration& second);

/// Takes the digits of an enumeration's number, one radix at a time.
class Digits {
 public:
  explicit Digits(Index number) : rest_(number) {}
  Index next(Index radix) {
    const Index digit = rest_ % radix;
    rest_ /= radix;
    return digit;
  }
  /// One of the shape_count(rank, extent) shapes.
  Shape shape(std::size_t most_rank, Index most_extent);
  static std::string shapes_in_words(std::size_t most_rank, Index most_extent);
  static Index shape_count(std::size_t most_rank, Index most_extent);

 private:
  Index rest_;
};

/// The shape that the two broadcast to. Where they do not, the extents of `a` win.
Shape common_shape(Shape a, Shape b);

/// The contiguous tensor whose cells are first, first + 1, and so on. All are below 2^24. A 16-bit type
/// goes through the whole numbers that it has, of which there are at least 7,168, and then starts again.
Tensor counting(const Shape& shape, Index first = 0, Element element = Element::float32);
/// The position of a cell of counting(shape, 0, element), if it can be one.
std::optional<Index> counted_position(Word cell, Element element);

}  // namespace kernlaw::gen
